// Ops that rearrange elements in a fixed pattern. Axes are non-negative.
#pragma once

#include "graph/ops/ops.h"

namespace weft::ops {

/// The extents of the axes from `begin` up to `end`, or up to the last.
Dims extents(const Value& x, int begin, std::optional<int> end = std::nullopt);
Dims joined(Dims front, const Dims& back);
std::vector<int> joined_axes(std::initializer_list<std::vector<int>> lists);

/// A list, or a single value, reshaped to broadcast along `axis` of a tensor of `rank`.
Value along_axis(const Value& list, int axis, int rank);
/// Replaces `axis` with axes of the given extents.
Value split_axis(const Value& x, int axis, const Dims& parts);
/// Splits `axis` into two: `groups`, and the elements of one group.
Value split_groups(const Value& x, int axis, const Dim& groups);
/// Joins the axes from `begin` up to `end` into one.
Value merge_axes(const Value& x, int begin, int end);
/// `x` at `index` along `axis`, without that axis.
Value entry(const Value& x, int axis, const Dim& index);
Value flip(const Value& x, int axis);
/// Each element along `axis`, `count` times in a row.
Value repeat_each(const Value& x, int axis, const Dim& count);
/// All of `x`, `count` times along `axis`.
Value tile(const Value& x, int axis, const Dim& count);
/// Puts `step - 1` of `fill` after each element along `axis`.
Value space_out(const Value& x, int axis, int64_t step, const Scalar& fill);
/// A negative amount removes elements.
Value pad_or_crop(const Value& x, const Dims& before, const Dims& after, const Scalar& fill);
/// The inverse of the Slice node `slice`: `part` where that reads, and `fill` elsewhere.
Value unslice(const ir::Node& slice, Value part, const Scalar& fill);

enum class Border : uint8_t { Edge, Reflect, Wrap };

/// Pads one axis with copies of its own elements. A pad may be longer than the axis.
Value pad_with_copies(const Value& x, int axis, const Dim& before, const Dim& after, Border border);

/// The int64 diagonal that each element of a matrix lies on, counted up from the main one.
Value diagonal_numbers(const Dims& matrix);

enum class Triangle : uint8_t { Lower, Upper };

/// NumPy's tril and triu. The int64 `diagonal` counts up from the main one, and is kept.
Value triangle(const Value& x, Triangle kept, const Operand& diagonal);

}  // namespace weft::ops
