#include "graph/ops/ops.h"

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "graph/ops/functions.h"

namespace weft::ops {
namespace {

Dims with_rank(Dims shape, size_t rank) {
  shape.insert(shape.begin(), rank - shape.size(), 1);
  return shape;
}

}  // namespace

int normalise_axis(std::string_view op, int64_t axis, int rank) {
  if (axis < -rank || axis >= rank) {
    fail(ErrorKind::InvalidArgument, "{}: axis {} is out of range for rank {}", op, axis, rank);
  }
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

std::vector<int> normalise_axes(std::string_view op, const std::vector<int>& axes, int rank) {
  std::vector<int> result;
  for (const int axis : axes) {
    result.push_back(normalise_axis(op, axis, rank));
    if (std::ranges::count(result, result.back()) > 1) {
      fail(ErrorKind::InvalidArgument, "{}: axis {} is repeated in {}", op, result.back(),
           list_of(axes));
    }
  }
  return result;
}

Dims broadcast_shapes(std::string_view op, const Dims& a, const Dims& b) {
  const size_t rank = std::max(a.size(), b.size());
  Dims shape = with_rank(a, rank);
  const Dims other = with_rank(b, rank);
  for (size_t axis = 0; axis < rank; ++axis) {
    if (shape[axis] == 1) {
      shape[axis] = other[axis];
    } else if (other[axis] != 1 && !decide_equal(shape[axis], other[axis])) {
      // A symbolic extent may be 1 at run time, in which case decide_equal throws.
      if (decide_equal(shape[axis], 1) || decide_equal(other[axis], 1)) continue;
      fail(ErrorKind::InvalidArgument, "{}: shapes {} and {} do not broadcast", op, to_string(a),
           to_string(b));
    }
  }
  return shape;
}

Value broadcast_to(const Value& x, const Dims& shape) {
  if (x->shape().size() > shape.size()) {
    fail(ErrorKind::InvalidArgument, "expand: {} does not broadcast to {}", ir::type_of(x),
         to_string(shape));
  }
  if (const auto value = x->constant(); value && x->rank() == 0) return ir::full(shape, *value);
  return ir::expand(ir::reshape(x, with_rank(x->shape(), shape.size())), shape);
}

Value apply(Op op, std::initializer_list<Operand> operands) {
  DType dtype = DType::F32;
  Dims shape;
  for (size_t i = 0; i < operands.size(); ++i) {
    const ir::Node* value = operands.begin()[i].value();
    if (!value) continue;
    if (op != Op::Select || i > 0) dtype = value->dtype();
    shape = broadcast_shapes(ir::info(op).name, shape, value->shape());
  }
  Values inputs;
  for (const Operand& operand : operands) {
    inputs.push_back(broadcast_to(operand.to_value(dtype), shape));
  }
  return ir::elementwise(op, std::move(inputs));
}

Value widened(const Value& x) {
  return is_float(x->dtype()) && size_of(x->dtype()) < 4 ? ir::cast(x, DType::F32) : x;
}

Value in_float32(const Value& x, const std::function<Value(const Value&)>& compute) {
  const Value wide = widened(x);
  return wide == x ? compute(x) : ir::cast(compute(wide), x->dtype());
}

Value extremum(Op op, const Operand& a, const Operand& b, Tie tie) {
  const Value y = ops::apply(op, {a, b});
  return ir::Node::make(op, y->dtype(), y->shape(), y->inputs(),
                        {.property = ir::Property::of(tie)});
}

Value sigmoid(const Value& x) {
  return in_float32(x, [](const Value& v) { return div(1, add(exp(unary(Op::Neg, v)), 1)); });
}

Value gelu(const Value& x) {
  return in_float32(x, [](const Value& v) {
    return as_function(Function::Gelu, v, mul(mul(v, 0.5), add(gelu_gate(v), 1)));
  });
}

Value gelu_tanh(const Value& x) {
  return in_float32(x, [](const Value& v) {
    return as_function(Function::GeluTanh, v, mul(mul(v, 0.5), add(gelu_tanh_gate(v), 1)));
  });
}

Value unsqueeze(const Value& x, int axis) {
  Dims shape = x->shape();
  shape.insert(shape.begin() + normalise_axis("unsqueeze", axis, x->rank() + 1), 1);
  return ir::reshape(x, std::move(shape));
}

Value squeeze(const Value& x, const std::vector<int>& axes) {
  const std::vector<int> dropped = normalise_axes("squeeze", axes, x->rank());
  Dims shape;
  for (int axis = 0; axis < x->rank(); ++axis) {
    if (std::ranges::count(dropped, axis) == 0) {
      shape.push_back(x->dim(axis));
    } else if (!decide_equal(x->dim(axis), 1)) {
      fail(ErrorKind::InvalidArgument, "squeeze: axis {} of {} does not have extent one", axis,
           ir::type_of(x));
    }
  }
  return ir::reshape(x, std::move(shape));
}

Value swap_axes(const Value& x, int a, int b) {
  std::vector<int> axes = axis_range(0, x->rank());
  std::swap(axes[normalise_axis("swap_axes", a, x->rank())],
            axes[normalise_axis("swap_axes", b, x->rank())]);
  return ir::permute(x, std::move(axes));
}

Value move_axis(const Value& x, int from, int to) {
  from = normalise_axis("move_axis", from, x->rank());
  std::vector<int> axes = axis_range(0, x->rank());
  axes.erase(axes.begin() + from);
  axes.insert(axes.begin() + normalise_axis("move_axis", to, x->rank()), from);
  return ir::permute(x, std::move(axes));
}

Value narrow(const Value& x, int axis, const Dim& start, const Dim& length, int64_t step) {
  axis = normalise_axis("slice", axis, x->rank());
  Dims starts(x->rank());
  std::vector<int64_t> steps(x->rank(), 1);
  Dims shape = x->shape();
  starts[axis] = start;
  steps[axis] = step;
  shape[axis] = length;
  return ir::slice(x, std::move(starts), std::move(steps), std::move(shape));
}

Value slice(const Value& x, int axis, const std::optional<Dim>& start,
            const std::optional<Dim>& stop, int64_t step) {
  if (step == 0) fail(ErrorKind::InvalidArgument, "slice: the step is zero");
  const Dim& extent = x->dim(normalise_axis("slice", axis, x->rank()));
  // Beyond this, ends and steps all act alike; exporters write INT64_MAX for "no end".
  const int64_t far = extent.bounds().max + 1;
  step = std::clamp(step, -far, far);
  Dim lowest = step > 0 ? 0 : -1;
  const Dim highest = step > 0 ? extent : extent - 1;
  const auto resolve = [&](const std::optional<Dim>& end, const Dim& absent) {
    if (!end) return absent;
    const Dim index = max(min(*end, far), -far);
    // Deciding the clamp, instead of keeping a symbolic min, lets the result match other shapes.
    const Dim position = decide_less(index, 0) ? index + extent : index;
    if (decide_less(position, lowest)) return lowest;
    return decide_less(highest, position) ? highest : position;
  };
  const Dim first = resolve(start, step > 0 ? lowest : highest);
  const Dim last = resolve(stop, step > 0 ? highest : lowest);
  const Dim distance = step > 0 ? last - first : first - last;
  if (decide_less(distance, 1)) return narrow(x, axis, 0, 0);
  return narrow(x, axis, first, ceil_div(distance, std::abs(step)), step);
}

Value pad_to(const Value& x, int axis, const Dim& extent, const Scalar& fill) {
  axis = normalise_axis("pad", axis, x->rank());
  Dims after(x->rank());
  after[axis] = extent - x->dim(axis);
  return ir::pad(x, Dims(x->rank()), after, fill);
}

Value reduce(Op combiner, const Value& x, const std::vector<int>& axes, bool keep_dims) {
  const Value kept = ir::reduce(combiner, x, normalise_axes("reduce", axes, x->rank()));
  return keep_dims ? kept : squeeze(kept, axes);
}

Value mean(const Value& x, const std::vector<int>& axes, bool keep_dims) {
  const Dim count = product(pick(x->shape(), normalise_axes("mean", axes, x->rank())));
  const Value kept = in_float32(x, [&](const Value& v) {
    return div(reduce(Op::Add, v, axes, true), ir::full({}, count, v->dtype()));
  });
  return keep_dims ? kept : squeeze(kept, axes);
}

Value arg_extremum(Op combiner, const Value& x, int axis, bool keep_dims, bool last) {
  const std::string_view name = combiner == Op::Max ? "argmax" : "argmin";
  axis = normalise_axis(name, axis, x->rank());
  if (decide_equal(x->dim(axis), 0)) {
    fail(ErrorKind::InvalidArgument, "{}: axis {} of {} is empty", name, axis, ir::type_of(x));
  }
  Value wins = equal(x, reduce(combiner, x, {axis}, true));
  if (is_float(x->dtype())) wins = ops::apply(Op::Or, {wins, unary(Op::IsNan, x)});
  const Op chooser = last ? Op::Max : Op::Min;
  const Value positions =
      where(wins, ir::iota(x->shape(), axis, DType::I32), ir::identity_of(chooser, DType::I32));
  return ir::cast(reduce(chooser, positions, {axis}, keep_dims), DType::I64);
}

}  // namespace weft::ops
