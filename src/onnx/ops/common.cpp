#include "onnx/ops/common.h"

namespace weft::onnx {

Value widened(const Value& x) {
  return is_float(x->dtype()) && size_of(x->dtype()) < 4 ? ir::cast(x, DType::F32) : x;
}

Value exp_minus_one(const Value& x) {
  return mul(unary(Op::Tanh, mul(x, 0.5)), add(ops::exp(x), 1));
}

Value log_of_one_plus(const Value& x) {
  // The series stands in where adding one would round most of x away.
  const Value series = mul(x, add(mul(x, add(mul(x, sub(1.0 / 3, mul(x, 0.25))), -0.5)), 1));
  return where(ops::less(unary(Op::Abs, x), 0.03), series, unary(Op::Log, add(x, 1)));
}

void check_rank(const Value& x, int least, int most) {
  if (x->rank() < least || x->rank() > most) {
    const std::string_view bound = least == most       ? ""
                                   : x->rank() < least ? "at least "
                                                       : "at most ";
    fail(ErrorKind::InvalidArgument, "expected {}{} axes, but got {}", bound,
         x->rank() < least ? least : most, ir::type_of(x));
  }
}

void check_count(std::string_view what, size_t count, size_t expected) {
  if (count != expected)
    fail(ErrorKind::InvalidArgument, "{} has {} values, but needs {}", what, count, expected);
}

void check_shape(std::string_view what, const Value& x, const Dims& expected) {
  if (!std::ranges::equal(x->shape(), expected, decide_equal)) {
    fail(ErrorKind::InvalidArgument, "{} must have shape {}, but got {}", what, to_string(expected),
         ir::type_of(x));
  }
}

void check_unrollable(int64_t steps) {
  constexpr int64_t kMostSteps = 1024;
  if (steps > kMostSteps) {
    fail(ErrorKind::Unsupported, "more than {} steps are not supported", kMostSteps);
  }
}

Dims extents(const Value& x, int begin, std::optional<int> end) {
  return pick(x->shape(), axis_range(begin, end.value_or(x->rank())));
}

Dims joined(Dims front, const Dims& back) {
  front.insert(front.end(), back.begin(), back.end());
  return front;
}

Value along_axis(const Value& list, int axis, int rank) {
  Dims shape(rank, 1);
  shape.at(axis) = list->element_count();
  return ir::reshape(list, std::move(shape));
}

Value split_axis(const Value& x, int axis, const Dims& parts) {
  return ir::reshape(x, joined(joined(extents(x, 0, axis), parts), extents(x, axis + 1)));
}

Value merge_axes(const Value& x, int begin, int end) {
  const Dim merged = product(extents(x, begin, end));
  return ir::reshape(x, joined(joined(extents(x, 0, begin), {merged}), extents(x, end)));
}

Value entry(const Value& x, int axis, const Dim& index) {
  return ops::squeeze(ops::narrow(x, axis, index, 1), {axis});
}

Value flip(const Value& x, int axis) { return ops::slice(x, axis, std::nullopt, std::nullopt, -1); }

Value repeat_each(const Value& x, int axis, const Dim& count) {
  if (count == 1) return x;
  const Value single = ops::unsqueeze(x, axis + 1);
  Dims shape = single->shape();
  shape[axis + 1] = count;
  return merge_axes(ir::expand(single, std::move(shape)), axis, axis + 2);
}

Value pad_or_crop(const Value& x, const Dims& before, const Dims& after, const Scalar& fill) {
  const auto positive = [](const Dim& amount) { return decide_less(amount, 0) ? 0 : amount; };
  Dims added_before;
  Dims added_after;
  Dims starts;
  Dims shape;
  for (int axis = 0; axis < x->rank(); ++axis) {
    added_before.push_back(positive(before[axis]));
    added_after.push_back(positive(after[axis]));
    starts.push_back(added_before.back() - before[axis]);
    shape.push_back(before[axis] + x->dim(axis) + after[axis]);
    if (decide_less(shape.back(), 0)) {
      fail(ErrorKind::InvalidArgument, "the pads remove more than all of axis {} of {}", axis,
           ir::type_of(x));
    }
  }
  return ir::slice(ir::pad(x, added_before, added_after, fill), std::move(starts),
                   std::vector<int64_t>(x->rank(), 1), std::move(shape));
}

}  // namespace weft::onnx
