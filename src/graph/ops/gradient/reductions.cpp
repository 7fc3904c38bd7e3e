// Gradients of reductions, pooling, scans and linear recurrences.
#include <algorithm>

#include "graph/ops/gradient/rules.h"
#include "graph/ops/scatter.h"

namespace weft::ops::gradient {
namespace {

/// The element before each along `axis`; the first gets `fill`.
Value previous(const Value& x, int axis, const Scalar& fill) {
  Dims starts(x->rank());
  starts[axis] = -1;
  return region(x, starts, x->shape(), fill);
}

/// `r[t] = g[t] + a[t + 1] * r[t + 1]`
Value recur_backwards(const Value& a, const Value& g, int axis) {
  return flip(ir::recurrence(previous(flip(a, axis), axis, 0), flip(g, axis), axis), axis);
}

/// Marks the inputs of a Min or Max reduction that equal its result.
Value equals_extremum(const Value& y) {
  return ops::apply(Op::Or, {equal(y->input(), y), unary(Op::IsNan, y->input())});
}

/// The product of all others along `axes`, without dividing, as an element may be zero.
Value product_of_others(const Value& x, const std::vector<int>& axes) {
  std::vector<int> order = axis_range(0, x->rank());
  std::ranges::stable_partition(order, [&](int i) { return std::ranges::count(axes, i) == 0; });
  const Value moved = ir::permute(x, order);
  const Dim length = product(pick(x->shape(), axes));
  const Value rows = ir::reshape(moved, {x->element_count() / length, length});
  const auto before = [](const Value& v) { return ir::scan(Op::Mul, previous(v, 1, 1), 1); };
  const Value others = mul(before(rows), flip(before(flip(rows, 1)), 1));
  return ir::permute(ir::reshape(others, moved->shape()), inverse_permutation(order));
}

/// Whether `y` reduces the taps of a window over the axes after batch and channel.
bool is_pool(const Value& y) {
  const Value& windows = y->input();
  if (windows->op() != Op::Window || y->attributes().combiner == Op::Mul) return false;
  const int rank = windows->input()->rank();
  return windows->attributes().axes == axis_range(2, rank) &&
         y == ir::reduce(y->attributes().combiner, windows, axis_range(rank, y->rank()));
}

/// The forward kernel records the argmax tap (the first of equals), so the input is not read again.
/// The graph is channels-last, as is the result of a convolution.
InputGrads pool_vjp(const Value& y, const Value& g) {
  const Value& windows = y->input();
  const Value& x = windows->input();
  const auto channels_last = [](const Value& v) { return move_axis(v, 1, -1); };
  Value taps = channels_last(ir::expand(g, windows->shape()));
  if (y->attributes().combiner != Op::Add) {
    Dims box = windows->shape();
    std::fill_n(box.begin(), x->rank(), 1);
    const Value number = ir::reshape(ir::iota({product(box)}, 0, DType::I32), box);
    const Value first =
        ir::reduce(Op::Min, where(equals_extremum(y), number, INT32_MAX), y->attributes().axes);
    taps = where(equal(channels_last(first), channels_last(number)), taps, 0);
  }
  ir::Attributes sliding = windows->attributes();
  for (int& axis : sliding.axes) --axis;
  const Value sums = col2im(taps, x->rank() - 1, sliding, channels_last(x)->shape());
  return {{x, move_axis(sums, -1, 1)}};
}

}  // namespace

InputGrads reduce_vjp(const Value& y, const Value& g) {
  const Value& x = y->input();
  const std::vector<int>& axes = y->attributes().axes;
  if (x->element_count() == 0) return {};
  if (is_pool(y)) return pool_vjp(y, g);
  switch (y->attributes().combiner) {
    case Op::Add: return {{x, ir::expand(g, x->shape())}};
    case Op::Mul: return {{x, mul(g, product_of_others(x, axes))}};
    default: break;
  }
  // Equal elements share the cotangent.
  const Value wins = equals_extremum(y);
  const Value count = ir::reduce(Op::Add, ir::cast(wins, DType::I32), axes);
  const Value grad =
      in_float32(g, [&](const Value& v) { return div(v, ir::cast(count, v->dtype())); });
  return {{x, where(wins, grad, 0)}};
}

InputGrads scan_vjp(const Value& y, const Value& g) {
  const Value& x = y->input();
  const int axis = y->axis();
  switch (y->attributes().combiner) {
    case Op::Add: return {{x, flip(ir::scan(Op::Add, flip(g, axis), axis), axis)}};
    case Op::Mul: return {{x, mul(recur_backwards(x, g, axis), previous(y, axis, 1))}};
    default: break;
  }
  // An element gets the cotangents of all positions at which it is the running extremum.
  const Value position = ir::iota(y->shape(), axis, DType::I32);
  const Value unchanged = equal(y, previous(y, axis, 0));
  const Value source = ir::scan(Op::Max, where(unchanged, 0, position), axis);
  return {{x, scatter_elements(ir::full_like(x, 0), source, g, axis, Op::Add)}};
}

InputGrads recurrence_vjp(const Value& y, const Value& g) {
  const Value carried = recur_backwards(y->input(0), g, y->axis());
  // The first factor has no effect, even on an infinite cotangent.
  const Value is_first = equal(ir::iota(y->shape(), y->axis(), DType::I32), 0);
  return {{y->input(0), where(is_first, 0, mul(carried, previous(y, y->axis(), 0)))},
          {y->input(1), carried}};
}

}  // namespace weft::ops::gradient
