#include "tools/verify/subgraph.h"

#include <weft/error.h>

#include <algorithm>
#include <random>

#include "graph/ir/primitives.h"

namespace weft::tools::checking {
namespace {

using ir::Op;

/// Noise in the arguments stands for the rounding of the partial sums that they go into.
bool gets_noise(const ir::Node& node) {
  constexpr Op kExact[] = {Op::Const, Op::Size, Op::Iota,   Op::Cast,   Op::Bitcast,
                           Op::Neg,   Op::Abs,  Op::Floor,  Op::Ceil,   Op::Round,
                           Op::Min,   Op::Max,  Op::Select, Op::Gather, Op::Materialise};
  return is_float(node.dtype()) && !ir::is_view(node.op()) &&
         std::ranges::count(kExact, node.op()) == 0;
}

/// Scales each element by one plus a random share of `noise`.
reference::Observer adding_noise(double noise, unsigned seed) {
  return [noise, random = std::mt19937(seed)](const ir::Value& node, Array& elements) mutable {
    if (!gets_noise(*node)) return;
    std::vector<double> values = elements.to_vector<double>();
    for (double& x : values) x *= 1 + noise * (static_cast<double>(random()) * 0x1p-31 - 1);
    elements = Array(elements.shape(), values).astype(elements.dtype());
  };
}

}  // namespace

Subgraph::Subgraph(const schedule::Item& item, std::vector<Array> inputs, const SymbolValues& sizes)
    : inputs_(std::move(inputs)), sizes_(sizes) {
  const auto add = [&](const ir::Value& original, const ir::Value& copy) {
    copies_[original.get()] = copy;
    originals_[copy.get()] = original;
  };
  for (const ir::Value& input : item.inputs) {
    add(input, ir::input(std::ssize(copies_), input->dtype(), input->shape()));
  }
  for (const ir::Value& node : item.nodes) {
    ir::Values operands;
    for (const ir::Value& input : node->inputs()) operands.push_back(copies_.at(input.get()));
    add(node, ir::with_inputs(node, std::move(operands)));
  }
}

std::vector<Array> Subgraph::evaluate(const ir::Values& nodes,
                                      const reference::Observer& observe) const {
  ir::Values outputs;
  for (const ir::Value& node : nodes) outputs.push_back(copies_.at(node.get()));
  std::vector<Array> results(nodes.size());
  reference::evaluate(outputs, inputs_, {}, sizes_, {}, [&](const ir::Value& copy, Array& held) {
    if (observe) observe(originals_.at(copy.get()), held);
    for (size_t i = 0; i < outputs.size(); ++i) {
      if (outputs[i] == copy) results[i] = held;
    }
  });
  return results;
}

void Subgraph::allow_for_rounding(Comparison& comparison, const ir::Value& node, DType stored_type,
                                  const Tolerance& tolerance) const {
  constexpr unsigned kMaxTrials = 16;
  constexpr int kPatience = 3;
  comparison.allow(tolerance);
  int in_vain = 0;
  for (unsigned trial = 0; trial < kMaxTrials && in_vain < kPatience; ++trial) {
    const int64_t before = comparison.count();
    // One of two opposite disturbances pushes an element over an edge that it lies on.
    for (const double noise : {tolerance.noise, -tolerance.noise}) {
      if (comparison.count() == 0) return;
      try {
        comparison.allow_spread_of(
            evaluate({node}, adding_noise(noise, trial)).front().astype(stored_type));
      } catch (const Error& error) {
        // The noise has pushed an index out of range.
        if (error.kind() != ErrorKind::InvalidArgument) throw;
      }
    }
    in_vain = comparison.count() == before ? in_vain + 1 : 0;
  }
}

}  // namespace weft::tools::checking
