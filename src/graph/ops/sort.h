// Stable sort and top-k, through the ArgSort composite.
#pragma once

#include "graph/ops/decompose.h"

namespace weft::ops {

/// In both orders, the sort is stable, NaN is greater than any number, and -0 equals 0.
enum class SortOrder : uint8_t { Ascending, Descending };

inline std::string_view describe(SortOrder value) {
  return std::array{"ascending", "descending"}.at(static_cast<size_t>(value));
}

struct Sorted {
  Value values;
  Value positions;  // Int64: where along the axis each value was.
};

/// The first `count` elements of `x` when sorted along `axis`.
Sorted sort(const Value& x, int axis, SortOrder order, const Dim& count);

/// The ArgSort of a matrix: int32 [rows, count].
Value argsort_rows(const Value& matrix, SortOrder order, const Dim& count);

std::vector<Decomposition> argsort_decompositions(const ir::Node& node);

}  // namespace weft::ops
