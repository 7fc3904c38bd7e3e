// Graph rewrites that the algorithms share. Most turn one long reduction into several shorter ones,
// which run in more than one pass.
#pragma once

#include "base/target.h"
#include "graph/ir/node.h"

namespace weft::selection {

/// Pads the end of `axis` with zeros, to a whole number of vectors.
ir::Value pad_to_vectors(const ir::Value& x, int axis);

/// Pads the end of `axis` to `parts * length` elements, and splits it into those two axes.
ir::Value cut_axis(const ir::Value& x, int axis, const Dim& parts, const Dim& length,
                   const Scalar& fill);

/// Into how many parts to cut a reduction of `length` steps, on a target where `threads` threads
/// would each reduce alone.
int64_t parts_for_lone_threads(int64_t length, int64_t threads, const Target& target);

/// The matmuls over each part of the inner axis, in `dtype`, as [batch..., parts, M, N].
ir::Value partial_products(const ir::Value& matmul, int64_t parts, DType dtype);
/// Their sum, in the type and shape of `matmul`.
ir::Value sum_of_parts(const ir::Value& partial, const ir::Value& matmul);

/// Reduces each of a row's parts, and then their results.
ir::Value split_reduction(const ir::Value& reduction, int64_t parts);

/// Scans each part of a row, and adds in the total of the parts before it. `scan` may also be a
/// Recurrence.
ir::Value split_scan(const ir::Value& scan, int64_t part_length);

}  // namespace weft::selection
