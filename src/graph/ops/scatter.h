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

/// The property of a ReduceSegments node. Row n of its result reduces, with `combiner`, the rows of
/// a matrix from `begins[n]` up to `ends[n]`. Its inputs are the matrix, those two int32 lists, and
/// then a pyramid of partial results, which bounds the steps that a long segment takes: a row of
/// each level reduces kFanIn rows of the one before, if those lie within one segment.
struct Segments {
  static constexpr int kFanIn = 32;

  int64_t most_in_last_level = 0;  // How many of its rows one segment may cover.

  bool operator==(const Segments&) const = default;
};
inline std::string describe(const Segments& segments) {
  return "at most " + std::to_string(segments.most_in_last_level);
}

/// Whether comparing every row with every update is cheaper than a sort.
bool has_few_updates(const ir::Node& scatter);

/// A Scatter node that combines, as a sort of its updates by row and a ReduceSegments.
Value scatter_by_segments(const ir::Node& node);

std::vector<Decomposition> scatter_decompositions(const ir::Node& node);

}  // namespace weft::ops
