// Look-ups and binary search as graphs. Sorts and scatters are built from them where a thread can
// write only its own element. Positions are int32.
#pragma once

#include <functional>

#include "graph/ops/ops.h"

namespace weft::ops {

/// Comparing all pairs takes a kernel or two. Up to this many pairs, that beats doing less work in
/// many kernels.
constexpr double kFewPairs = 1 << 22;

/// The upper bound of an extent. Pass counts derive from it, so they serve every size in a bucket.
int64_t longest(const Dim& extent);

/// A size as an int32 scalar.
Value position_value(const Dim& size);

/// Entries of the first axis of `list`. A position outside it gives the last entry.
Value look_up(const Value& list, const Value& positions);

/// `matrix[r, columns[r, c]]`. A column outside the matrix gives any element.
Value look_up_in_rows(const Value& matrix, const Value& columns);

/// The position at which each batch of `x` [B, U, ...] starts in [B * U, ...], as [B, 1].
Value batch_starts(const Value& x);
/// `x[b, rows[b, u], :]`, for `x` of shape [B, N, W].
Value look_up_in_batches(const Value& x, const Value& rows);

/// For each element, the first position from `begin` up to `end` where `holds` is false, given that
/// it is true before there and false after. No range is longer than `span`. `holds` is also asked
/// about `end - 1` of an empty range, where its answer does not matter.
Value partition_point(const Value& begin, const Value& end, int64_t span,
                      const std::function<Value(const Value& position)>& holds);

}  // namespace weft::ops
