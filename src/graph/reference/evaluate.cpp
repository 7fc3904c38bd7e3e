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

Array filled(const Call& call, const Scalar& value) {
  ArrayBuilder result = call.new_result();
  result.fill(value);
  return std::move(result).finish();
}

Array iota(const Call& call) {
  ArrayBuilder result = call.new_result();
  const int axis = call.node.axis();
  const int64_t stride = row_major_strides(call.shape)[axis];
  for (int64_t i = 0; i < result.size(); ++i) result.set(i, i / stride % call.shape[axis]);
  return std::move(result).finish();
}

Array elementwise(const Call& call) {
  const Op op = call.node.op();
  const DType rounded_to = op == Op::Cast ? call.node.dtype() : call.dtype;
  ArrayBuilder result = call.new_result();
  std::vector<Scalar> operands(call.operands.size());
  for (int64_t i = 0, count = result.size(); i < count; ++i) {
    for (size_t k = 0; k < operands.size(); ++k) operands[k] = element(call.operands[k], i);
    result.set(i, ir::evaluate(op, rounded_to, operands));
  }
  return std::move(result).finish();
}

Array reinterpreted(const Call& call) {
  const Array source = call.operands[0].astype(call.node.input()->dtype());
  const std::span<const std::byte> bytes = source.bytes();
  return Array(call.node.dtype(), call.shape, {bytes.begin(), bytes.end()}).astype(call.dtype);
}

/// A Scan keeps every running total of a lane, and a Reduce only the last.
Array fold(const Call& call) {
  const Array& source = call.operands[0];
  const Op combiner = call.node.attributes().combiner;
  const bool running = call.node.op() == Op::Scan;
  const DType wide = is_float(call.dtype) ? DType::F64 : call.dtype;
  const Lanes lanes(source.shape(), call.node.attributes().axes);
  ArrayBuilder result = call.new_result();
  int64_t lane = 0;
  for (const int64_t start : lanes.starts) {
    Scalar total = ir::identity_of(combiner, wide);
    for (const int64_t offset : lanes.offsets) {
      total = ir::evaluate(combiner, wide, std::array{total, element(source, start + offset)});
      if (running) result.set(start + offset, total);
    }
    if (!running) result.set(lane++, total);
  }
  return std::move(result).finish();
}

Array recur(const Call& call) {
  const Lanes lanes(call.shape, call.node.attributes().axes);
  ArrayBuilder result = call.new_result();
  for (const int64_t start : lanes.starts) {
    double state = 0;
    for (const int64_t offset : lanes.offsets) {
      const auto operand = [&](size_t i) { return element(call.operands[i], start + offset); };
      state = operand(0).as_double() * state + operand(1).as_double();
      result.set(start + offset, state);
    }
  }
  return std::move(result).finish();
}

std::string describe(const ir::Node& node, const ir::Sources& sources) {
  const std::string op(ir::info(node.op()).name);
  const ir::Sources::Names& names = sources.of(node);
  return names.empty() ? op : op + " (" + join(names, ", ") + ")";
}

Array compute(const Call& call, std::span<const Array> inputs, std::span<const Array> weights,
              const ir::Sources& sources) {
  const Op op = call.node.op();
  if (op == Op::Bitcast) return reinterpreted(call);
  if (ir::is_elementwise(op)) return elementwise(call);
  if (ir::is_view(op)) return evaluate_view(call);
  switch (op) {
    case Op::Input: return argument(call, inputs);
    case Op::Weight: return argument(call, weights);
    case Op::Const: return filled(call, call.node.attributes().scalar);
    case Op::Size: return filled(call, call.offsets[0]);
    case Op::Iota: return iota(call);
    case Op::Custom: fail(ErrorKind::Unsupported, "the cpu device cannot run a custom kernel");
    case Op::Gather: return evaluate_gather(call, sources.of(call.node));
    case Op::Reduce:
    case Op::Scan: return fold(call);
    case Op::Recurrence: return recur(call);
    case Op::Materialise: return call.operands[0].astype(call.node.dtype()).astype(call.dtype);
    case Op::ArgSort: return evaluate_argsort(call);
    case Op::Scatter: return evaluate_scatter(call);
    case Op::Update: return evaluate_update(call);
    default: return evaluate_composite(call);
  }
}

bool is_defined_by_decomposition(const ir::Value& node) {
  return node->op() == Op::Rotary || node->op() == Op::Dequantise;
}

/// Holds each computed value until its last reader has taken it.
class LiveValues {
 public:
  void expect_read(const ir::Value& node) { ++entries_[node.get()].reads_left; }
  void put(const ir::Value& node, Array array) { entries_.at(node.get()).array = std::move(array); }

  Array take(const ir::Value& node) {
    Entry& entry = entries_.at(node.get());
    return --entry.reads_left == 0 ? std::move(entry.array) : entry.array;
  }

 private:
  struct Entry {
    Array array;
    int64_t reads_left = 0;
  };

  ir::NodeMap<Entry> entries_;
};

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
  LiveValues live;
  for (const ir::Value& output : outputs) live.expect_read(output);
  for (const ir::Value& node : order) {
    for (const ir::Value& input : node->inputs()) live.expect_read(input);
    const bool is_given = node->op() == Op::Input || node->op() == Op::Weight;
    if (!is_given && node->element_count().evaluate(sizes) > kMostCpuElements) {
      const Shape shape = weft::evaluate(node->shape(), sizes);
      const ir::Sources::Names& names = sources.of(*node);
      throw TooLarge(
          fmt::format("{}: the shape {} is too large: the cpu device computes at most {} elements",
                      describe(*node, sources), list_of(shape), kMostCpuElements),
          shape, names.empty() ? "" : names.back());
    }
  }

  for (const ir::Value& node : order) {
    check_stop();
    Call call{.node = *node,
              .dtype = held_type(node->dtype()),
              .shape = weft::evaluate(node->shape(), sizes),
              .offsets = weft::evaluate(node->attributes().offsets, sizes)};
    for (const ir::Value& input : node->inputs()) call.operands.push_back(live.take(input));
    try {
      Array elements = compute(call, inputs, weights, sources);
      if (observe) observe(node, elements);
      live.put(node, std::move(elements));
    } catch (const std::bad_alloc&) {
      fail(ErrorKind::OutOfMemory, "{}: the host has no room for {}{}", describe(*node, sources),
           name_of(call.dtype), list_of(call.shape));
    }
  }

  std::vector<Array> results;
  results.reserve(outputs.size());
  for (const ir::Value& output : outputs) {
    results.push_back(live.take(output).astype(output->dtype()));
  }
  return results;
}

}  // namespace weft::reference
