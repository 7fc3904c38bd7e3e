#include "graph/reference/evaluate.h"

#include <array>
#include <new>

#include "base/deferred_bytes.h"
#include "base/error.h"
#include "base/limits.h"
#include "base/stop.h"
#include "base/text.h"
#include "base/too_large.h"
#include "graph/ir/evaluate.h"
#include "graph/ir/primitives.h"
#include "graph/ir/rewrite.h"
#include "graph/ops/decompose.h"
#include "graph/reference/ops.h"

namespace weft::reference {
namespace {

using ir::Op;

DType held_type(DType dtype) {
  return dtype == DType::F16 || dtype == DType::BF16 ? DType::F32 : dtype;
}

Array argument(const Call& call, std::span<const Array> arrays) {
  const int64_t index = call.node.attributes().index;
  ensure(index >= 0 && index < std::ssize(arrays), "the graph reads an array that was not given");
  const Array& array = arrays[index];
  ensure(array.dtype() == call.node.dtype() && array.shape() == call.shape,
         "an array does not have the type and shape of its node");
  return DeferredBytes::loaded(array).astype(call.dtype);
}

void iota(const Call& call, ArrayBuilder& result) {
  const int axis = call.node.axis();
  const int64_t stride = row_major_strides(call.shape)[axis];
  for (int64_t i = 0; i < result.size(); ++i) result.set(i, i / stride % call.shape[axis]);
}

void elementwise(const Call& call, ArrayBuilder& result) {
  const Op op = call.node.op();
  const DType rounded_to = op == Op::Cast ? call.node.dtype() : call.dtype;
  std::vector<Scalar> operands(call.operands.size());
  for (int64_t i = 0, count = result.size(); i < count; ++i) {
    for (size_t k = 0; k < operands.size(); ++k) operands[k] = element(call.operands[k], i);
    result.set(i, ir::evaluate(op, rounded_to, operands));
  }
}

Array reinterpreted(const Call& call) {
  const Array source = call.operands[0].astype(call.node.input()->dtype());
  const std::span<const std::byte> bytes = source.bytes();
  return Array(call.node.dtype(), call.shape, {bytes.begin(), bytes.end()}).astype(call.dtype);
}

/// A Scan keeps every running total of a lane, and a Reduce only the last.
void reduce_or_scan(const Call& call, ArrayBuilder& result) {
  const Array& source = call.operands[0];
  const Op combiner = call.node.attributes().combiner;
  const bool running = call.node.op() == Op::Scan;
  const DType wide = is_float(call.dtype) ? DType::F64 : call.dtype;
  const Lanes lanes(source.shape(), call.node.attributes().axes);
  int64_t lane = 0;
  for (const int64_t start : lanes.starts) {
    Scalar total = ir::identity_of(combiner, wide);
    for (const int64_t offset : lanes.offsets) {
      total = ir::evaluate(combiner, wide, std::array{total, element(source, start + offset)});
      if (running) result.set(start + offset, total);
    }
    if (!running) result.set(lane++, total);
  }
}

void recurrence(const Call& call, ArrayBuilder& result) {
  const Lanes lanes(call.shape, call.node.attributes().axes);
  for (const int64_t start : lanes.starts) {
    double state = 0;
    for (const int64_t offset : lanes.offsets) {
      const auto operand = [&](size_t i) { return element(call.operands[i], start + offset); };
      state = operand(0).as_double() * state + operand(1).as_double();
      result.set(start + offset, state);
    }
  }
}

std::string describe(const ir::Node& node, const ir::Sources& sources) {
  const std::string op(ir::info(node.op()).name);
  const ir::Sources::Names& names = sources.of(node);
  return names.empty() ? op : op + " (" + join(names, ", ") + ")";
}

void write_elements(const Call& call, ArrayBuilder& result, const ir::Sources& sources) {
  const Op op = call.node.op();
  if (ir::is_elementwise(op)) return elementwise(call, result);
  if (ir::is_view(op)) return evaluate_view(call, result);
  switch (op) {
    case Op::Const: return result.fill(call.node.attributes().scalar);
    case Op::Size: return result.fill(call.offsets[0]);
    case Op::Iota: return iota(call, result);
    case Op::Gather: return evaluate_gather(call, result, sources.of(call.node));
    case Op::Reduce:
    case Op::Scan: return reduce_or_scan(call, result);
    case Op::Recurrence: return recurrence(call, result);
    case Op::ArgSort: return evaluate_argsort(call, result);
    case Op::Scatter: return evaluate_scatter(call, result);
    case Op::Update: return evaluate_update(call, result);
    case Op::Rnn: return evaluate_rnn(call, result);
    case Op::DeltaRule: return evaluate_delta_rule(call, result);
    case Op::SortStages: return evaluate_sort_stages(call, result);
    case Op::ReduceSegments: return evaluate_reduce_segments(call, result);
    case Op::Transform: return evaluate_transform(call, result);
    case Op::WinogradOutput: return evaluate_winograd_output(call, result);
    default: return evaluate_composite(call, result);
  }
}

Array compute(const Call& call, std::span<const Array> inputs, std::span<const Array> weights,
              const ir::Sources& sources) {
  switch (call.node.op()) {
    case Op::Input: return argument(call, inputs);
    case Op::Weight: return argument(call, weights);
    case Op::Bitcast: return reinterpreted(call);
    case Op::Materialise: return call.operands[0].astype(call.node.dtype()).astype(call.dtype);
    case Op::Custom: fail(ErrorKind::Unsupported, "the cpu device cannot run a custom kernel");
    default: break;
  }
  ArrayBuilder result(call.dtype, call.shape);
  write_elements(call, result, sources);
  return std::move(result).finish();
}

bool is_defined_by_decomposition(const ir::Value& node) {
  const auto result = node->property<ops::AttentionParameters>().result;
  return node->op() == Op::Rotary || node->op() == Op::Dequantise ||
         (node->op() == Op::MatMul && node->attributes().property) ||
         result != ops::AttentionResult::Average;
}

}  // namespace

std::vector<Array> evaluate(const ir::Values& outputs, std::span<const Array> inputs,
                            std::span<const Array> weights, const SymbolValues& sizes,
                            const ir::Sources& sources, const Observer& observe) {
  const ir::Values order = ir::topological_order(outputs);
  if (std::ranges::any_of(order, is_defined_by_decomposition)) {
    const ir::Graph expanded =
        ir::transform({outputs, sources}, [](const auto&, const ir::Value& node) {
          return is_defined_by_decomposition(node) ? ops::decompose(node) : node;
        });
    return evaluate(expanded.outputs, inputs, weights, sizes, expanded.sources, observe);
  }
  // Each computed value is held until its last reader has taken it.
  ir::NodeMap<Array> live;
  ir::NodeMap<int64_t> reads_left;
  const auto take = [&](const ir::Value& node) {
    Array& array = live.at(node.get());
    return --reads_left[node.get()] == 0 ? std::move(array) : array;
  };
  for (const ir::Value& output : outputs) ++reads_left[output.get()];
  for (const ir::Value& node : order) {
    for (const ir::Value& input : node->inputs()) ++reads_left[input.get()];
    const bool is_given = node->op() == Op::Input || node->op() == Op::Weight;
    if (!is_given && node->element_count().evaluate(sizes) > kMaxCpuElements) {
      const Shape shape = weft::evaluate(node->shape(), sizes);
      const ir::Sources::Names& names = sources.of(*node);
      throw TooLarge(
          fmt::format("{}: the shape {} is too large: the cpu device computes at most {} elements",
                      describe(*node, sources), list_of(shape), kMaxCpuElements),
          shape, names.empty() ? "" : names.back());
    }
  }

  for (const ir::Value& node : order) {
    check_stop();
    Call call{.node = *node,
              .dtype = held_type(node->dtype()),
              .shape = weft::evaluate(node->shape(), sizes),
              .offsets = weft::evaluate(node->attributes().offsets, sizes)};
    for (const ir::Value& input : node->inputs()) call.operands.push_back(take(input));
    try {
      Array elements = compute(call, inputs, weights, sources);
      if (observe) observe(node, elements);
      live[node.get()] = std::move(elements);
    } catch (const std::bad_alloc&) {
      fail(ErrorKind::OutOfMemory, "{}: the host has no room for {}{}", describe(*node, sources),
           name_of(call.dtype), list_of(call.shape));
    }
  }

  std::vector<Array> results;
  results.reserve(outputs.size());
  for (const ir::Value& output : outputs) {
    results.push_back(take(output).astype(output->dtype()));
  }
  return results;
}

}  // namespace weft::reference
