// Recurrent layers and linear attention, a step at a time, with sums in float64.
#include "graph/ops/recurrent.h"

#include <numeric>

#include "base/stop.h"
#include "graph/ir/evaluate.h"
#include "graph/reference/ops.h"

namespace weft::reference {
namespace {

std::vector<float> floats_of(const Array& array) { return array.to_vector<float>(); }

double dot(const float* row, const auto* column, int64_t count) {
  return std::inner_product(row, row + count, column, 0.0, std::plus(), std::multiplies<double>());
}

/// `order` is topological, and ends in `outputs`.
std::vector<float> evaluate_cell(const ir::Values& order, const ir::Values& outputs,
                                 const std::vector<float>& inputs) {
  ir::NodeMap<Scalar> known;
  for (const ir::Value& node : order) {
    std::vector<Scalar> operands;
    for (const ir::Value& input : node->inputs()) operands.push_back(known.at(input.get()));
    if (node->op() == ir::Op::Input) {
      known[node.get()] = inputs.at(node->attributes().index);
    } else {
      known[node.get()] = operands.empty() ? node->attributes().scalar
                                           : ir::evaluate(node->op(), node->dtype(), operands);
    }
  }
  std::vector<float> results;
  for (const ir::Value& output : outputs) {
    results.push_back(static_cast<float>(known.at(output.get()).as_double()));
  }
  return results;
}

}  // namespace

void evaluate_rnn(const Call& call, ArrayBuilder& result) {
  const ir::Values& cell = call.node.property<ops::RnnCell>().next;
  const ir::Values order = ir::topological_order(cell);
  const std::vector<float> operands = floats_of(call.operands[0]);
  const std::vector<float> weights = floats_of(call.operands[1]);
  std::vector<float> last = floats_of(call.operands[2]);
  const int64_t batch = call.shape[2];
  const int64_t sequences = call.shape[1] * batch;
  const int64_t states = call.shape[3];
  const int64_t units = call.shape[4];
  const int64_t gates = call.operands[1].shape()[1];
  const int64_t operand_count = call.operands[0].shape()[3];
  for (int64_t step = 0; step < call.shape[0]; ++step) {
    check_stop();
    std::vector<float> next(last.size());
    for (int64_t i = 0; i < sequences * units; ++i) {
      const int64_t sequence = i / units;
      const int64_t unit = i % units;
      const int64_t first = sequence * states * units;
      std::vector<float> inputs(ops::RnnCell::kMaxGates);
      for (int64_t gate = 0; gate < gates; ++gate) {
        const int64_t row = (sequence / batch * gates + gate) * units + unit;
        inputs[gate] = static_cast<float>(dot(&weights[row * units], &last[first], units));
      }
      for (int64_t k = 0; k < states; ++k) inputs.push_back(last[first + k * units + unit]);
      for (int64_t k = 0; k < operand_count; ++k) {
        inputs.push_back(
            operands[((step * sequences + sequence) * operand_count + k) * units + unit]);
      }
      const std::vector<float> own = evaluate_cell(order, cell, inputs);
      for (int64_t k = 0; k < states; ++k) next[first + k * units + unit] = own[k];
    }
    last = std::move(next);
    for (int64_t i = 0; i < std::ssize(last); ++i) result.set(step * std::ssize(last) + i, last[i]);
  }
}

void evaluate_delta_rule(const Call& call, ArrayBuilder& result) {
  const auto value_at = [&](size_t input, int64_t position) {
    return element(call.operands[input], position).as_double();
  };
  const std::vector<float> queries = floats_of(call.operands[1]);
  const std::vector<float> keys = floats_of(call.operands[2]);
  const std::vector<float> decays = floats_of(call.operands[3]);
  const Shape& sizes = call.operands[1].shape();
  const int64_t steps = sizes[1];
  const int64_t sharing = sizes[2];
  const int64_t depth = sizes[3];
  const int64_t width = call.shape[2];
  for (int64_t i = 0; i < call.shape[0] * width; ++i) {
    check_stop();
    const int64_t head = i / width;
    const int64_t column = i % width;
    int64_t row = head * call.shape[1];
    std::vector<double> state(depth);
    for (int64_t k = 0; k < depth; ++k) state[k] = value_at(0, (head * depth + k) * width + column);
    for (int64_t at = head * steps; at < (head + 1) * steps; ++at) {
      for (int64_t k = 0; k < depth; ++k) state[k] *= decays[at * depth + k];
      double written = value_at(4, at * width + column);
      if (call.operands.size() > 5) {
        written = value_at(5, at * width + column) *
                  (written - dot(&keys[at * depth], state.data(), depth));
      }
      for (int64_t k = 0; k < depth; ++k) state[k] += keys[at * depth + k] * written;
      for (int64_t query = at * sharing; query < (at + 1) * sharing; ++query) {
        result.set(row++ * width + column, dot(&queries[query * depth], state.data(), depth));
      }
    }
    for (const double each : state) result.set(row++ * width + column, each);
  }
}

}  // namespace weft::reference
