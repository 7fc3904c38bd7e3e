#include "graph/ir/primitives.h"

#include <algorithm>

#include "base/error.h"
#include "base/text.h"

namespace weft::ir {
namespace {

bool in_domain(Domain domain, DType dtype) {
  switch (domain) {
    case Domain::Any: return true;
    case Domain::Number: return dtype != DType::Bool;
    case Domain::Float: return is_float(dtype);
    case Domain::Integer: return is_integer(dtype);
    case Domain::Bits: return !is_float(dtype);
  }
  return false;
}

void check_shape(std::string_view op, const Dims& shape) {
  if (std::ranges::any_of(shape, [](const Dim& extent) { return extent.bounds().max < 0; })) {
    fail(ErrorKind::InvalidArgument, "{}: shape {} has a negative extent", op, to_string(shape));
  }
}

void check_axes(std::string_view op, const Value& x, std::vector<int> axes) {
  std::ranges::sort(axes);
  if (!axes.empty() && (axes.front() < 0 || axes.back() >= x->rank() ||
                        std::ranges::adjacent_find(axes) != axes.end())) {
    fail(ErrorKind::InvalidArgument, "{}: {} are not distinct axes of {}", op, list_of(axes),
         type_of(x));
  }
}

void check_rank(std::string_view op, const Value& x, std::initializer_list<size_t> counts) {
  for (const size_t count : counts) {
    if (count != x->shape().size()) {
      fail(ErrorKind::InvalidArgument, "{}: {} needs {} values, one for each axis, but got {}", op,
           type_of(x), x->rank(), count);
    }
  }
}

void check_combiner(Op combiner, const Value& x) {
  ensure(combiner == Op::Add || combiner == Op::Mul || combiner == Op::Min || combiner == Op::Max,
         "not an associative op");
  check_domain(combiner, x);
}

Value leaf(Op op, DType dtype, Dims shape, Attributes attributes) {
  check_shape(info(op).name, shape);
  return Node::make(op, dtype, std::move(shape), {}, std::move(attributes));
}

}  // namespace

std::string type_of(const Value& x) {
  return std::string(name_of(x->dtype())) + to_string(x->shape());
}

void check_domain(Op op, const Value& x) {
  if (!in_domain(info(op).domain, x->dtype())) {
    fail(ErrorKind::InvalidArgument, "{}: not defined for {}", info(op).name, type_of(x));
  }
}

Scalar identity_of(Op combiner, DType dtype) {
  if (combiner == Op::Max) return Scalar::lowest(dtype);
  if (combiner == Op::Min) return Scalar::highest(dtype);
  return Scalar(combiner == Op::Mul ? 1 : 0).to(dtype);
}

Value input(int64_t index, DType dtype, Dims shape) {
  return leaf(Op::Input, dtype, std::move(shape), {.index = index});
}

Value weight(int64_t index, DType dtype, Dims shape) {
  return leaf(Op::Weight, dtype, std::move(shape), {.index = index});
}

Value full(Dims shape, const Scalar& value) {
  return leaf(Op::Const, value.dtype(), std::move(shape), {.scalar = value});
}

Value full(Dims shape, const Dim& value, DType dtype) {
  if (const auto known = value.constant()) return full(std::move(shape), Scalar(*known).to(dtype));
  return cast(leaf(Op::Size, DType::I64, std::move(shape), {.offsets = {value}}), dtype);
}

Value full_like(const Value& like, const Scalar& value) {
  return full(like->shape(), value.to(like->dtype()));
}

Value iota(Dims shape, int axis, DType dtype) {
  ensure(axis >= 0 && std::cmp_less(axis, shape.size()), "iota's axis is out of range");
  // Sorts, scatters and random numbers count positions in 32 bits, which must not wrap.
  const int64_t count = shape[axis].bounds().min;
  if ((dtype == DType::I32 || dtype == DType::U32) && count > range_of(dtype).max + 1) {
    fail(ErrorKind::Unsupported, "iota: {} positions are more than {} can count", count,
         name_of(dtype));
  }
  return cast(leaf(Op::Iota, DType::I64, std::move(shape), {.axes = {axis}}), dtype);
}

Value cast(const Value& x, DType dtype) {
  return x->dtype() == dtype ? x : Node::make(Op::Cast, dtype, x->shape(), {x});
}

Value bitcast(const Value& x, DType dtype) {
  if (x->dtype() == dtype) return x;
  if (size_of(x->dtype()) != size_of(dtype) || x->dtype() == DType::Bool || dtype == DType::Bool) {
    fail(ErrorKind::InvalidArgument, "bitcast: {} cannot be read as {}", type_of(x),
         name_of(dtype));
  }
  // An intermediate float might lose a NaN's payload bits.
  if (x->op() == Op::Bitcast) return bitcast(x->input(), dtype);
  if (!is_float(x->dtype()) && !is_float(dtype)) return cast(x, dtype);
  return Node::make(Op::Bitcast, dtype, x->shape(), {x});
}

Value elementwise(Op op, Values inputs) {
  const OpInfo& traits = info(op);
  ensure(is_elementwise(op) && op != Op::Cast && op != Op::Bitcast &&
             std::cmp_equal(inputs.size(), traits.arity),
         "not an elementwise op of this many inputs");
  const Value last = inputs.back();
  for (size_t i = 0; i < inputs.size(); ++i) {
    const DType wanted = op == Op::Select && i == 0 ? DType::Bool : last->dtype();
    if (inputs[i]->dtype() != wanted || inputs[i]->shape() != last->shape()) {
      fail(ErrorKind::InvalidArgument, "{}: the operands {} do not match", traits.name,
           join(inputs, ", ", type_of));
    }
  }
  check_domain(op, last);
  ensure(op != Op::ExtractBits || last->dtype() == DType::U8, "bits are extracted from bytes");
  return Node::make(op, traits.predicate ? DType::Bool : last->dtype(), last->shape(),
                    std::move(inputs));
}

Value reshape(const Value& x, Dims shape) {
  if (shape == x->shape()) return x;
  check_shape("reshape", shape);
  if (!decide_equal(product(shape), x->element_count())) {
    fail(ErrorKind::InvalidArgument, "reshape: {} cannot take the shape {}", type_of(x),
         to_string(shape));
  }
  return Node::make(Op::Reshape, x->dtype(), std::move(shape), {x});
}

Value permute(const Value& x, std::vector<int> axes) {
  check_rank("permute", x, {axes.size()});
  check_axes("permute", x, axes);
  if (std::ranges::is_sorted(axes)) return x;
  Dims shape = pick(x->shape(), axes);
  return Node::make(Op::Permute, x->dtype(), std::move(shape), {x}, {.axes = std::move(axes)});
}

Value expand(const Value& x, Dims shape) {
  if (shape == x->shape()) return x;
  check_rank("expand", x, {shape.size()});
  check_shape("expand", shape);
  for (int axis = 0; axis < x->rank(); ++axis) {
    if (x->dim(axis) != 1 && !decide_equal(x->dim(axis), shape[axis])) {
      fail(ErrorKind::InvalidArgument, "expand: {} does not broadcast to {}", type_of(x),
           to_string(shape));
    }
  }
  return Node::make(Op::Expand, x->dtype(), std::move(shape), {x});
}

Value slice(const Value& x, Dims starts, std::vector<int64_t> steps, Dims shape) {
  check_rank("slice", x, {starts.size(), steps.size(), shape.size()});
  check_shape("slice", shape);
  bool whole = shape == x->shape();
  for (int axis = 0; axis < x->rank(); ++axis) {
    if (shape[axis] == 1 || shape[axis] == 0) steps[axis] = 1;
    whole = whole && starts[axis] == 0 && steps[axis] == 1;
    if (shape[axis].bounds().min <= 0) continue;
    for (const Dim& end : {starts[axis], starts[axis] + (shape[axis] - 1) * steps[axis]}) {
      if (end.bounds().max < 0 || proves_at_most(x->dim(axis), end)) {
        fail(ErrorKind::InvalidArgument, "slice: index {} is outside axis {} of {}",
             end.to_string(), axis, type_of(x));
      }
    }
  }
  if (whole) return x;
  return Node::make(Op::Slice, x->dtype(), std::move(shape), {x},
                    {.offsets = std::move(starts), .steps = std::move(steps)});
}

Value pad(const Value& x, Dims before, const Dims& after, const Scalar& fill) {
  check_rank("pad", x, {before.size(), after.size()});
  check_shape("pad", before);
  check_shape("pad", after);
  Dims shape = x->shape();
  for (int axis = 0; axis < x->rank(); ++axis)
    shape[axis] = before[axis] + shape[axis] + after[axis];
  if (shape == x->shape()) return x;
  return Node::make(Op::Pad, x->dtype(), std::move(shape), {x},
                    {.offsets = std::move(before), .scalar = fill.to(x->dtype())});
}

Value concat(Values pieces, int axis) {
  if (pieces.empty()) fail(ErrorKind::InvalidArgument, "concat: nothing to join");
  Value first = pieces.front();
  check_axes("concat", first, {axis});
  Dims shape = first->shape();
  shape[axis] = 0;
  for (const Value& piece : pieces) {
    bool fits = piece->dtype() == first->dtype() && piece->rank() == first->rank();
    for (int i = 0; fits && i < first->rank(); ++i) {
      fits = i == axis || decide_equal(piece->dim(i), first->dim(i));
    }
    if (!fits) {
      fail(ErrorKind::InvalidArgument, "concat: {} and {} do not join along axis {}",
           type_of(first), type_of(piece), axis);
    }
    shape[axis] = shape[axis] + piece->dim(axis);
  }
  if (pieces.size() == 1) return first;
  return Node::make(Op::Concat, first->dtype(), std::move(shape), std::move(pieces),
                    {.axes = {axis}});
}

Value window(const Value& x, std::vector<int> axes, const Dims& taps, std::vector<int64_t> steps,
             std::vector<int64_t> dilations) {
  check_axes("window", x, axes);
  const auto positive = [&](const std::vector<int64_t>& values) {
    return values.size() == axes.size() &&
           std::ranges::all_of(values, [](int64_t value) { return value > 0; });
  };
  if (taps.size() != axes.size() || !positive(steps) || !positive(dilations)) {
    fail(ErrorKind::InvalidArgument,
         "window: {} axes need a size, a positive stride and a positive dilation each, "
         "but got {}, {} and {}",
         axes.size(), to_string(taps), list_of(steps), list_of(dilations));
  }
  Dims shape = x->shape();
  for (size_t i = 0; i < axes.size(); ++i) {
    const Dim span = (taps[i] - 1) * dilations[i] + 1;
    if (decide_less(taps[i], 1) || decide_less(x->dim(axes[i]), span)) {
      fail(ErrorKind::InvalidArgument, "window: a window that spans {} does not fit axis {} of {}",
           span.to_string(), axes[i], type_of(x));
    }
    shape[axes[i]] = (x->dim(axes[i]) - span) / steps[i] + 1;
    shape.push_back(taps[i]);
  }
  return Node::make(
      Op::Window, x->dtype(), std::move(shape), {x},
      {.axes = std::move(axes), .steps = std::move(steps), .dilations = std::move(dilations)});
}

Value gather(const Value& data, const Value& indices, int axis, Lookup lookup) {
  check_axes("gather", data, {axis});
  if (!is_integer(indices->dtype())) {
    fail(ErrorKind::InvalidArgument, "gather: indices must be integers, but are {}",
         type_of(indices));
  }
  Dims shape = data->shape();
  shape.insert(shape.erase(shape.begin() + axis), indices->shape().begin(), indices->shape().end());
  if (decide_equal(data->dim(axis), 0) && !decide_equal(product(shape), 0)) {
    fail(ErrorKind::InvalidArgument, "gather: axis {} of {} is empty", axis, type_of(data));
  }
  return Node::make(Op::Gather, data->dtype(), std::move(shape), {data, indices},
                    {.axes = {axis}, .property = Property::of(lookup)});
}

Value gather_unchecked(const Value& data, const Value& indices) {
  Dims shape = indices->shape();
  shape.insert(shape.end(), data->shape().begin() + 1, data->shape().end());
  return Node::make(Op::Gather, data->dtype(), std::move(shape), {data, indices},
                    {.axes = {0}, .property = Property::of(Lookup::Unchecked)});
}

bool is_unchecked_gather(const Node& node) {
  return node.op() == Op::Gather && node.property<Lookup>() == Lookup::Unchecked;
}

std::string describe_fault(const Node& gather) {
  switch (gather.property<Lookup>()) {
    case Lookup::Scatter: return "scatter: an index is out of range";
    case Lookup::Element: return "an element is not a value of its type";
    default: break;
  }
  // A gather from an Iota only checks the indices for another tensor, whose shape is unknown here.
  if (const Value& data = gather.input(); data->op() == Op::Iota) {
    return fmt::format("gather: an index is out of range for an axis of {} elements",
                       data->dim(gather.axis()).to_string());
  }
  return fmt::format("gather: an index is out of range for axis {} of {}", gather.axis(),
                     type_of(gather.input()));
}

Value reduce(Op combiner, const Value& x, std::vector<int> axes) {
  check_combiner(combiner, x);
  check_axes("reduce", x, axes);
  std::erase_if(axes, [&](int axis) { return x->dim(axis) == 1; });
  if (axes.empty()) return x;
  std::ranges::sort(axes);
  Dims shape = x->shape();
  for (const int axis : axes) shape[axis] = 1;
  return Node::make(Op::Reduce, x->dtype(), std::move(shape), {x},
                    {.axes = std::move(axes), .combiner = combiner});
}

Value scan(Op combiner, const Value& x, int axis) {
  check_combiner(combiner, x);
  check_axes("scan", x, {axis});
  if (x->dim(axis) == 1) return x;
  return Node::make(Op::Scan, x->dtype(), x->shape(), {x}, {.axes = {axis}, .combiner = combiner});
}

Value recurrence(const Value& a, const Value& b, int axis) {
  check_domain(Op::Recurrence, b);
  check_axes("recurrence", b, {axis});
  ensure(a->dtype() == b->dtype() && a->shape() == b->shape(), "a recurrence's operands differ");
  if (b->dim(axis) == 1) return b;
  return Node::make(Op::Recurrence, b->dtype(), b->shape(), {a, b}, {.axes = {axis}});
}

Value unbroadcast(const Value& x) {
  if (x->op() == Op::Expand) return x->input();
  if (x->op() != Op::Const && x->op() != Op::Size) return x;
  return leaf(x->op(), x->dtype(), Dims(x->rank(), 1), x->attributes());
}

Value materialise(const Value& x) {
  return x->op() == Op::Materialise ? x : Node::make(Op::Materialise, x->dtype(), x->shape(), {x});
}

Value in_stored_form(const Value& weights) {
  return Node::make(Op::Materialise, weights->dtype(), weights->shape(), {weights},
                    {.property = Property::of(StoredForm{true})});
}

}  // namespace weft::ir
