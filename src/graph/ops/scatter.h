// Scatter, and the index checks and flat positions that gathers and scatters share.
#pragma once

#include "graph/ops/decompose.h"

namespace weft::ops {

/// The combiner that overwrites: an element takes the last of its updates.
constexpr Op kReplace = Op::Select;

/// The op that combines elements of `dtype`: on Bool, a sum is an "or" and a product an "and".
Op combiner_for(DType dtype, Op combiner);

/// `indices` as int64 from zero up to `extent`. Negative indices count from the end. An index out
/// of range is an error; unchecked, it would reach a neighbouring row once flattened.
Value checked_indices(const Value& indices, const Dim& extent,
                      ir::Lookup lookup = ir::Lookup::Gather);

/// The row-major position of `coordinates`, which broadcast, in as many leading axes of `data`.
Value flat_position(const Value& data, const Values& coordinates);

/// `data` [B, N, W] after `data[b, rows[b, u], :] = combiner(that, updates[b, u, :])` for each u.
/// `rows` are from zero up to N. The combiner is kReplace, Add, Mul, Min or Max.
Value scatter_rows(const Value& data, const Value& rows, const Value& updates, Op combiner);

/// ONNX's ScatterElements: each update goes to its own coordinates, but to its index along `axis`.
Value scatter_elements(const Value& data, const Value& indices, const Value& updates, int axis,
                       Op combiner);

std::vector<Decomposition> scatter_decompositions(const ir::Node& node);

}  // namespace weft::ops
