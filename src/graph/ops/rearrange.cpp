#include "graph/ops/rearrange.h"

#include "base/error.h"

namespace weft::ops {

Dims extents(const Value& x, int begin, std::optional<int> end) {
  return pick(x->shape(), axis_range(begin, end.value_or(x->rank())));
}

Dims joined(Dims front, const Dims& back) {
  front.insert(front.end(), back.begin(), back.end());
  return front;
}

std::vector<int> joined_axes(std::initializer_list<std::vector<int>> lists) {
  std::vector<int> all;
  for (const std::vector<int>& list : lists) all.insert(all.end(), list.begin(), list.end());
  return all;
}

Value along_axis(const Value& list, int axis, int rank) {
  Dims shape(rank, 1);
  shape.at(axis) = list->element_count();
  return ir::reshape(list, std::move(shape));
}

Value split_axis(const Value& x, int axis, const Dims& parts) {
  return ir::reshape(x, joined(joined(extents(x, 0, axis), parts), extents(x, axis + 1)));
}

Value split_groups(const Value& x, int axis, const Dim& groups) {
  return split_axis(x, axis, {groups, x->dim(axis) / groups});
}

Value merge_axes(const Value& x, int begin, int end) {
  const Dim merged = product(extents(x, begin, end));
  return ir::reshape(x, joined(joined(extents(x, 0, begin), {merged}), extents(x, end)));
}

Value entry(const Value& x, int axis, const Dim& index) {
  return squeeze(narrow(x, axis, index, 1), {axis});
}

Value flip(const Value& x, int axis) { return slice(x, axis, std::nullopt, std::nullopt, -1); }

Value repeat_each(const Value& x, int axis, const Dim& count) {
  if (count == 1) return x;
  const Value single = unsqueeze(x, axis + 1);
  Dims shape = single->shape();
  shape[axis + 1] = count;
  return merge_axes(ir::expand(single, std::move(shape)), axis, axis + 2);
}

Value tile(const Value& x, int axis, const Dim& count) {
  return count == 1 ? x : merge_axes(repeat_each(unsqueeze(x, axis), axis, count), axis, axis + 2);
}

Value space_out(const Value& x, int axis, int64_t step, const Scalar& fill) {
  if (step <= 1) return x;
  return merge_axes(pad_to(unsqueeze(x, axis + 1), axis + 1, step, fill), axis, axis + 2);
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

Value unslice(const ir::Node& slice, Value part, const Scalar& fill) {
  const Dims& whole = slice.input()->shape();
  if (decide_equal(part->element_count(), 0)) return ir::full(whole, fill.to(part->dtype()));
  Dims before = slice.attributes().offsets;
  Dims after;
  for (int axis = 0; axis < slice.rank(); ++axis) {
    const int64_t step = slice.attributes().steps[axis];
    if (step < 0) {
      before[axis] = before[axis] + (slice.dim(axis) - 1) * step;
      part = flip(part, axis);
    }
    part = space_out(part, axis, std::abs(step), fill);
    after.push_back(whole[axis] - before[axis] - part->dim(axis));
  }
  return pad_or_crop(part, before, after, fill);
}

Value pad_with_copies(const Value& x, int axis, const Dim& before, const Dim& after,
                      Border border) {
  const Dim& extent = x->dim(axis);
  if (before == 0 && after == 0) return x;
  if (decide_equal(extent, 0))
    fail(ErrorKind::InvalidArgument, "axis {} of {} is empty", axis, ir::type_of(x));
  const auto number = [](const Dim& size) { return ir::full({}, size, DType::I64); };
  const Value counter = ir::iota({before + extent + after}, 0, DType::I64);
  // Whole periods are added to keep the remainder's dividend from being negative.
  const auto phase = [&](const Dim& period) {
    const Dim first = ceil_div(before, period) * period - before;
    return ops::apply(Op::Rem, {add(counter, number(first)), number(period)});
  };
  const Value last = number(extent - 1);
  Value indices;
  if (border == Border::Wrap) {
    indices = phase(extent);
  } else if (border == Border::Edge || decide_equal(extent, 1)) {
    indices = sub(counter, number(before));
  } else {
    indices = sub(last, unary(Op::Abs, sub(phase((extent - 1) * 2), last)));
  }
  return ir::gather(x, minimum(maximum(indices, 0), last), axis);
}

Value diagonal_numbers(const Dims& matrix) {
  return sub(ir::iota(matrix, 1, DType::I64), ir::iota(matrix, 0, DType::I64));
}

Value triangle(const Value& x, Triangle kept, const Operand& diagonal) {
  if (x->rank() < 2) {
    fail(ErrorKind::InvalidArgument, "expected at least 2 axes, but got {}", ir::type_of(x));
  }
  const Value own = diagonal_numbers(extents(x, x->rank() - 2));
  return where(kept == Triangle::Upper ? less_equal(diagonal, own) : less_equal(own, diagonal), x,
               0);
}

}  // namespace weft::ops
