#include "compiler/codegen/reader.h"

#include <algorithm>

#include "base/error.h"
#include "compiler/schedule/fusion.h"
#include "compiler/schedule/index.h"

namespace weft::codegen {
namespace {

using ir::Op;
using ir::Value;

bool any_lanes(std::span<const Dim> at) { return std::ranges::any_of(at, kernel::has_lanes); }

/// Whether the integer survives becoming an I32.
Expr fits_in_word(const Element& x) {
  const Expr sign = bitcast(bitcast(x.value, Base::I32) >> 31, Base::U32);
  if (is_unsigned(x.dtype)) return (x.high ? x.high | sign : sign) == 0;
  return x.high ? x.high == sign : x.value.builder().boolean(true);
}

/// Whether `node` is `1 / (exp(x) + 1)`, as in a sigmoid. Its divisor is inexact and never
/// subnormal, so exact division would gain nothing.
bool is_logistic(const ir::Node& node) {
  const auto is_one = [](const Value& x) {
    const std::optional<Scalar> value = x->constant();
    return value && value->as_double() == 1;
  };
  if (node.op() != Op::Div || node.dtype() != DType::F32 || !is_one(node.input(0))) return false;
  const ir::Node& sum = *node.input(1);
  return sum.op() == Op::Add && sum.input(0)->op() == Op::Exp && is_one(sum.input(1));
}

}  // namespace

DType compute_type(const ir::Node& node) {
  const bool narrow = node.dtype() == DType::I64 && range_of(DType::I32).contains(node.range());
  return narrow ? DType::I32 : node.dtype();
}

Dims at_lane(const Dims& at, int lane) {
  Dims scalar;
  for (const Dim& coordinate : at) scalar.push_back(kernel::at_lane(coordinate, lane));
  return scalar;
}

std::optional<Confined> confine(Builder& builder, const Dims& at, const Dims& shape) {
  Confined confined{at, builder.boolean(true)};
  const auto clamp = [&](const Dim& coordinate, const Dim& extent) {
    confined.inside = confined.inside & builder.within(coordinate, extent);
    return builder.clamp(coordinate, extent);
  };
  for (size_t axis = 0; axis < at.size(); ++axis) {
    if (proves_within(at[axis], shape[axis])) continue;
    if (!kernel::has_lanes(at[axis])) {
      confined.at[axis] = clamp(at[axis], shape[axis]);
      continue;
    }
    const std::optional<Dim> quad = kernel::aligned_quad(at[axis]);
    if (!quad || !shape[axis].divisible_by(kLanes)) return std::nullopt;
    confined.at[axis] = quad_lanes(clamp(*quad, shape[axis] / kLanes));
  }
  return confined;
}

Reader::Reader(Builder& builder, const schedule::Schedule& schedule, FaultHandler on_fault)
    : builder_(builder), schedule_(schedule), on_fault_(std::move(on_fault)) {}

void Reader::attach(const Value& stored, const kernel::TensorBuffer& buffer) {
  buffers_.emplace(stored.get(), buffer);
}

void Reader::define(const Value& anchor, const Element& value) {
  anchors_[anchor.get()] = value;
  known_.clear();
}

Element Reader::read(const Value& node, const Dims& at) {
  Key key{node.get(), at};
  if (const auto known = known_.find(key); known != known_.end()) {
    const Element& value = known->second;
    if (builder_.in_scope(value.value) && (!value.high || builder_.in_scope(value.high))) {
      return value;
    }
  }
  return known_[std::move(key)] = convert(evaluate(node, at), compute_type(*node));
}

Element Reader::read_or(const Value& node, const Dims& at, const Scalar& fill) {
  const std::optional<Confined> confined = confine(builder_, at, node->shape());
  if (!confined) {
    const auto lane = [&](int i) { return read_or(node, at_lane(at, i), fill); };
    return kernel::compose({lane(0), lane(1), lane(2), lane(3)});
  }
  const Element outside = constant(builder_, fill);
  if (confined->inside.literal() == 0U) return outside;
  // The select comes after the fused producers: padding around exp(x) is not exp(padding).
  return select(confined->inside, convert(read(node, confined->at), fill.dtype()), outside);
}

Element Reader::read_each_lane(const Value& node, const Dims& at) {
  const auto lane = [&](int i) { return read(node, at_lane(at, i)); };
  return kernel::compose({lane(0), lane(1), lane(2), lane(3)});
}

/// Like `read_each_lane`, with a quarter of the code. A driver unrolls the loop if it is small.
Element Reader::loop_over_lanes(const Value& node, const Dims& at) {
  const auto result =
      ElementMemory::variable(constant(builder_, Scalar(0).to(compute_type(*node))), kLanes);
  builder_.loop(kLanes, [&](const Dim& step) {
    Dims own;
    for (const Dim& coordinate : at) own.push_back(coordinate.substitute(kernel::lane(), step));
    const Expr is_own = builder_.value_of(kernel::lane()) == builder_.value_of(step);
    const Element value = read(node, own);
    result.assign(select(is_own, value, result.load()));
  });
  return result.load();
}

Element Reader::evaluate(const Value& node, const Dims& at) {
  if (const auto buffer = buffers_.find(node.get()); buffer != buffers_.end()) {
    return buffer->second.load(schedule_.layouts.position(*node, at));
  }
  if (schedule::needs_template(*node) || node->op() == Op::Input) return anchors_.at(node.get());
  const ir::Attributes& attributes = node->attributes();
  const auto integer = [&](const Dim& dim) {
    return Element{DType::I32, bitcast(builder_.value_of(dim), Base::I32)};
  };
  switch (node->op()) {
    case Op::Const: return constant(builder_, attributes.scalar.to(compute_type(*node)));
    case Op::Size:
      builder_.require_indexable(attributes.offsets[0]);
      return integer(attributes.offsets[0]);
    case Op::Iota: return integer(at[node->axis()]);
    case Op::Materialise: return read(node->input(), at);
    case Op::Gather: return read_gather(node, at);
    case Op::Concat: return read_concat(node, at);
    case Op::Pad:
      return read_or(node->input(), ir::input_coordinates(*node, at),
                     attributes.scalar.to(compute_type(*node)));
    default: break;
  }
  if (ir::is_elementwise(node->op())) return read_elementwise(*node, at);
  ensure(ir::is_view(node->op()), "a node can be neither loaded nor inlined");
  return read_view(node, at);
}

Element Reader::read_view(const Value& node, const Dims& at) {
  Dims source = ir::input_coordinates(*node, at);
  if (node->op() == Op::Reshape && schedule::is_unwieldy(source)) {
    if (any_lanes(at)) return loop_over_lanes(node, at);
    for (int axis = 0; axis < node->input()->rank(); ++axis) {
      source[axis] = builder_.bind(builder_.value_of(source[axis]), node->input()->dim(axis));
    }
  }
  return read(node->input(), source);
}

Element Reader::read_elementwise(const ir::Node& node, const Dims& at) {
  std::vector<Element> operands;
  bool wide = compute_type(node) == DType::I64;
  for (const Value& input : node.inputs()) {
    wide = operands.emplace_back(read(input, at)).dtype == DType::I64 || wide;
  }
  if (node.op() == Op::Cast) return operands[0];
  if (node.op() == Op::Bitcast) {
    return reinterpret(convert(operands[0], node.input()->dtype()), node.dtype());
  }
  for (Element& operand : operands) {
    if (wide && operand.dtype == DType::I32) operand = convert(operand, DType::I64);
  }
  const bool is_gradual = schedule_.gradual_underflow.contains(&node);
  if (!is_gradual && is_logistic(node)) return {DType::F32, operands[0].value / operands[1].value};
  return compute(node.op(), operands,
                 is_gradual ? kernel::Underflow::Gradual : kernel::Underflow::Flush);
}

Element Reader::read_concat(const Value& node, const Dims& at) {
  const DType dtype = compute_type(*node);
  std::vector<std::pair<Value, Confined>> candidates;
  for (size_t i = 0; i < node->inputs().size(); ++i) {
    const Value& piece = node->input(i);
    const auto place = confine(builder_, ir::input_coordinates(*node, at, i), piece->shape());
    if (!place) return loop_over_lanes(node, at);
    if (place->inside.literal() == 1U) return read(piece, place->at);
    if (place->inside.literal() != 0U) candidates.emplace_back(piece, *place);
  }
  const auto result =
      ElementMemory::variable(constant(builder_, Scalar(0).to(dtype)), any_lanes(at) ? kLanes : 1);
  for (const auto& candidate : candidates) {
    builder_.if_then(candidate.second.inside, [&] {
      result.assign(convert(read(candidate.first, candidate.second.at), dtype));
    });
  }
  return result.load();
}

Element Reader::read_gather(const Value& node, const Dims& at) {
  const Value& data = node->input(0);
  const Value& indices = node->input(1);
  const auto first = at.begin() + node->axis();
  const Dims index_at(first, first + indices->rank());
  if (any_lanes(index_at)) return read_each_lane(node, at);

  const Dim& extent = data->dim(node->axis());
  const Element index = read(indices, index_at);
  const Expr size = builder_.value_of(extent);
  Expr position = bitcast(index.value, Base::U32);
  if (indices->range().min < 0) {
    position = select(bitcast(position, Base::I32) < 0, position + size, position);
  }
  if (schedule::may_fault(*node)) {
    if (on_fault_) {
      builder_.if_then(~(fits_in_word(index) & (position < size)), [&] { on_fault_(node); });
    }
    position = min(position, size - 1);
  }
  Dims data_at(at.begin(), first);
  data_at.push_back(builder_.bind(position, extent));
  data_at.insert(data_at.end(), first + indices->rank(), at.end());
  return read(data, data_at);
}

}  // namespace weft::codegen
