#include "compiler/select/splitting.h"

#include <algorithm>
#include <bit>

#include "base/math.h"
#include "base/os/platform.h"
#include "compiler/select/algorithm.h"
#include "graph/ops/composites.h"
#include "graph/ops/rearrange.h"

namespace weft::selection {
namespace {

/// Cuts `axis` into `parts` of equal length, padding it if need be. The parts are a new axis there.
Value split_axis(const Value& x, int axis, int64_t parts, const Scalar& fill) {
  return cut_axis(x, axis, parts, ceil_div(x->dim(axis), parts * kLanes) * kLanes, fill);
}

/// The state in which each part of a recurrence ends, given that from zero in `ends`. The parts lie
/// along `axis`, and their factors `a` along the next. The product of a part's factors may be out
/// of range though no state is, so it is then applied as three equal steps.
Value states_after_parts(const Value& a, const Value& ends, int axis) {
  const double most = a->dtype() == DType::F64 ? 700 : 80;  // As a logarithm.
  const auto reduce = [&](Op op, const Value& x) { return ir::reduce(op, x, {axis + 1}); };
  const auto log_of = [](const Value& x) { return ops::unary(Op::Log, ops::unary(Op::Abs, x)); };
  const Value product = reduce(Op::Mul, a);
  const Value size = reduce(Op::Add, log_of(a));
  const Value holds = ops::less(ops::unary(Op::Abs, ops::sub(log_of(product), size)), 1);
  const Value third = ops::unary(Op::Exp, ops::minimum(ops::div(size, 3), most));
  const Value sign = reduce(Op::Mul, ops::where(ops::less(a, 0), -1, ir::full_like(a, 1)));
  const Value rest = ops::where(holds, 1, third);
  const Value factors =
      ir::concat({rest, rest, ops::where(holds, product, ops::mul(sign, third))}, axis + 1);
  const Value zeros = ir::full_like(ends, 0);
  const Value states = ir::recurrence(
      ops::merge_axes(factors, axis, axis + 2),
      ops::merge_axes(ir::concat({zeros, zeros, ends}, axis + 1), axis, axis + 2), axis);
  return ops::narrow(ir::reshape(states, factors->shape()), axis + 1, 2, 1);
}

}  // namespace

Value pad_to_vectors(const Value& x, int axis) {
  return ops::pad_to(x, axis, ceil_div(x->dim(axis), kLanes) * kLanes, Scalar(0).to(x->dtype()));
}

Value cut_axis(const Value& x, int axis, const Dim& parts, const Dim& length, const Scalar& fill) {
  return ops::split_axis(ops::pad_to(x, axis, parts * length, fill), axis, {parts, length});
}

int64_t parts_for_lone_threads(int64_t length, int64_t threads, const Target& target) {
  constexpr int64_t kShortestPart = 256;
  constexpr int64_t kLongestPart = 4096;  // Bounds the time of the smallest draw.
  const int64_t to_fill = target.fragments_to_fill() / std::max<int64_t>(threads, 1);
  const auto useful = static_cast<uint64_t>(std::min(to_fill, length / kShortestPart));
  return std::max(
      {static_cast<int64_t>(std::bit_floor(useful)), ceil_div(length, kLongestPart), int64_t{1}});
}

Value partial_products(const Value& matmul, int64_t parts, DType dtype) {
  const int parts_axis = matmul->rank() - 2;
  const auto operand = [&](size_t side, int axis) {
    return split_axis(ir::cast(matmul->input(side), dtype), axis, parts, 0);
  };
  const Value left = ops::swap_axes(operand(0, parts_axis + 1), parts_axis, parts_axis + 1);
  return ir::Node::make(
      Op::MatMul, dtype, ops::joined(ops::extents(left, 0, left->rank() - 1), {matmul->dim(-1)}),
      {left, operand(1, parts_axis)}, {.property = matmul->attributes().property});
}

Value sum_of_parts(const Value& partial, const Value& matmul) {
  const int parts_axis = matmul->rank() - 2;
  const int64_t parts = partial->dim(parts_axis).constant().value();
  // A short sum is elementwise work, which can run inside the kernel that uses it.
  constexpr int kLongestSpelledOut = 16;
  Value total = parts > kLongestSpelledOut ? ir::reduce(Op::Add, partial, {parts_axis})
                                           : ops::narrow(partial, parts_axis, 0, 1);
  for (int part = 1; parts <= kLongestSpelledOut && part < parts; ++part) {
    total = ops::add(total, ops::narrow(partial, parts_axis, part, 1));
  }
  return ir::cast(ir::reshape(total, matmul->shape()), matmul->dtype());
}

Value split_reduction(const Value& reduction, int64_t parts) {
  const Value& x = reduction->input();
  const std::vector<int>& axes = reduction->attributes().axes;
  const Op combiner = reduction->attributes().combiner;
  std::vector<int> order = axis_range(0, x->rank());
  std::ranges::stable_partition(order,
                                [&](int axis) { return std::ranges::count(axes, axis) == 0; });
  return ops::in_float32(x, [&](const Value& wide) {
    const Value rows = ir::reshape(ir::permute(wide, order),
                                   {reduction->element_count(), product(pick(x->shape(), axes))});
    const Value cut = split_axis(rows, 1, parts, ir::identity_of(combiner, wide->dtype()));
    return ir::reshape(ir::reduce(combiner, ir::reduce(combiner, cut, {2}), {1}),
                       reduction->shape());
  });
}

Value split_scan(const Value& scan, int64_t part_length) {
  const int axis = scan->axis();
  const Dim& length = scan->dim(axis);
  const Dim parts = ceil_div(length, part_length);
  const auto cut = [&](size_t input, const Scalar& fill) {
    return cut_axis(ops::widened(scan->input(input)), axis, parts, part_length, fill);
  };
  const auto before = [&](const Value& totals, const Scalar& first) {
    Dims shift(totals->rank());
    shift[axis] = 1;
    return ops::narrow(ir::pad(totals, shift, Dims(shift.size()), first), axis, 0, parts);
  };
  Value whole;
  if (kIsCoreModule || scan->op() == Op::Scan) {  // No op of the core makes a Recurrence.
    const Op combiner = scan->attributes().combiner;
    const Scalar identity = ir::identity_of(combiner, ops::widened(scan)->dtype());
    const Value x = cut(0, identity);
    const Value totals = ir::scan(combiner, ir::reduce(combiner, x, {axis + 1}), axis);
    whole = ops::apply(combiner, {before(totals, identity), ir::scan(combiner, x, axis + 1)});
  } else {
    // Each part runs from zero, and then again from the state in which those before it end.
    const Value a = cut(0, 1);
    const Value b = cut(1, 0);
    const Value ends = ops::narrow(ir::recurrence(a, b, axis + 1), axis + 1, part_length - 1, 1);
    const Value carried = states_after_parts(a, ends, axis);
    const Value is_first = ops::equal(ir::iota(a->shape(), axis + 1, DType::I32), 0);
    const Value opening = ops::add(ops::mul(a, before(carried, 0)), b);
    whole = ir::recurrence(a, ops::where(is_first, opening, b), axis + 1);
  }
  return ir::cast(ops::narrow(ops::merge_axes(whole, axis, axis + 2), axis, 0, length),
                  scan->dtype());
}

}  // namespace weft::selection
