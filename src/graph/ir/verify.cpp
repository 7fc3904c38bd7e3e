#include "graph/ir/verify.h"

#include <algorithm>

#include "base/error.h"
#include "graph/ir/custom.h"
#include "graph/ir/primitives.h"

namespace weft::ir {
namespace {

Dims trailing_pads(const Node& node) {
  Dims after;
  for (int axis = 0; axis < node.rank(); ++axis) {
    after.push_back(node.dim(axis) - node.input()->dim(axis) - node.attributes().offsets.at(axis));
  }
  return after;
}

Value reconstruct_primitive(const Node& node) {
  const Attributes& with = node.attributes();
  const Value& x = node.input();
  switch (node.op()) {
    case Op::Cast: return cast(x, node.dtype());
    case Op::Bitcast: return bitcast(x, node.dtype());
    case Op::Reshape: return reshape(x, node.shape());
    case Op::Permute: return permute(x, with.axes);
    case Op::Expand: return expand(x, node.shape());
    case Op::Slice: return slice(x, with.offsets, with.steps, node.shape());
    case Op::Pad: return pad(x, with.offsets, trailing_pads(node), with.scalar);
    case Op::Concat: return concat(node.inputs(), node.axis());
    case Op::Window:
      return window(x, with.axes, {node.shape().begin() + x->rank(), node.shape().end()},
                    with.steps, with.dilations);
    case Op::Gather:
      return is_unchecked_gather(node) ? gather_unchecked(x, node.input(1))
                                       : gather(x, node.input(1), node.axis());
    case Op::Reduce: return reduce(with.combiner, x, with.axes);
    case Op::Scan: return scan(with.combiner, x, node.axis());
    case Op::Recurrence: return recurrence(x, node.input(1), node.axis());
    case Op::Materialise: return materialise(x);
    default: return elementwise(node.op(), node.inputs());
  }
}

bool composite_fits(const Node& node) {
  const Value& first = node.input();
  if (node.op() == Op::ArgSort) {
    return node.dtype() == DType::I32 && node.rank() == 2 && first->rank() == 2;
  }
  if (node.op() == Op::Scatter) {
    return node.rank() == 3 && first->shape() == node.shape() && first->dtype() == node.dtype() &&
           node.input(1)->rank() == 2 && node.input(2)->dtype() == node.dtype();
  }
  if (node.op() == Op::Rnn || node.op() == Op::DeltaRule || node.op() == Op::ReduceSegments ||
      node.op() == Op::WinogradOutput) {
    return first->dtype() == node.dtype();
  }
  if (node.op() == Op::Dequantise) return is_float(node.dtype()) && first->rank() == node.rank();
  const auto same_rank = [&](const Value& input) { return input->rank() == node.rank(); };
  if (first->dtype() != node.dtype() || !std::ranges::all_of(node.inputs(), same_rank))
    return false;
  if (node.op() != Op::MatMul || node.attributes().property) return true;
  const Value& second = node.input(1);
  return first->dim(-1) == second->dim(-2) && node.dim(-2) == first->dim(-2) &&
         node.dim(-1) == second->dim(-1);
}

bool is_well_formed(const Node& node) {
  const OpInfo& traits = info(node.op());
  if (traits.arity >= 0 && std::cmp_not_equal(traits.arity, node.inputs().size())) return false;
  if (traits.op_class == OpClass::Leaf) {
    return node.op() != Op::Const || node.attributes().scalar.dtype() == node.dtype();
  }
  if (node.op() == Op::Custom) return node.property<CustomOutput>().kernel != nullptr;
  if (traits.op_class == OpClass::Composite) return composite_fits(node);
  try {
    const Value expected = reconstruct_primitive(node);
    return expected->dtype() == node.dtype() && expected->shape() == node.shape();
  } catch (const Error&) {
    return false;
  }
}

}  // namespace

void verify(const Graph& graph) {
  for (const Value& node : topological_order(graph.outputs)) {
    if (is_well_formed(*node)) continue;
    internal_error(fmt::format("malformed {} of type {}", info(node->op()).name, type_of(node)));
  }
  for (const Donation& donation : graph.donations) {
    ensure(donation.output < graph.outputs.size(), "a donation names no output");
  }
}

}  // namespace weft::ir
