// Where a thread's registers lie along one axis of a row or column of cooperative matrices.
#pragma once

#include <algorithm>
#include <vector>

#include "base/dim.h"
#include "base/target.h"
#include "graph/ops/packed_matmul.h"

namespace weft::selection {

/// A coordinate along the axis is `of_thread(...) + of_element(...)`.
///
/// A product does not care in which order an axis is laid out in its matrices, if all agree. So an
/// axis can be renumbered such that each thread holds a `run` of neighbours, to move as vectors.
class MatrixAxis {
 public:
  enum class Side : bool { Rows, Columns };

  /// The target has `matrix_registers`. A run of one keeps the matrices' own order. With a
  /// `partner`, which is the same axis in another operand, the threads of both hold such runs.
  MatrixAxis(const Target& target, const RegisterLayout& layout, Side side, int run = 1,
             const std::optional<MatrixAxis>& partner = std::nullopt);

  /// This axis, with the numbering of the same axis in another operand.
  MatrixAxis numbered_as(const MatrixAxis& other) const;

  /// The extent within which coordinates are renumbered: that of one matrix, or of several.
  int period() const { return 1 << renumbered_.size(); }
  /// The bit of a coordinate that stands for this bit of the matrices' own order.
  int renumbered_bit(int bit) const { return renumbered_.at(bit); }
  Dim renumbered(const Dim& position) const;

  /// `thread` counts within the subgroup.
  Dim of_thread(const Dim& thread) const;
  int of_element(int matrix, int element) const;
  /// The distinct values of `of_element` over so many matrices, in rising order.
  std::vector<int> offsets(int matrices) const;
  /// The bits in which the numbers of threads differ that lie along the axis from each other.
  std::vector<int> thread_masks() const;

 private:
  /// Whether a bit of a coordinate chooses among one thread's elements.
  bool is_own(int bit) const;

  int size_bits_;
  std::vector<int> of_register_;  // For each bit of a register's number, its bit of the axis or -1.
  std::vector<int> renumbered_;
};

/// The place of `offset` in a list that `MatrixAxis::offsets` gave.
inline int index_of(const std::vector<int>& offsets, int offset) {
  return static_cast<int>(std::ranges::find(offsets, offset) - offsets.begin());
}

/// The keys of attention's scores, in a matrix of this layout. Masks are read four keys at a time.
inline MatrixAxis keys_of_scores(const Target& target, const RegisterLayout& layout) {
  return {target, layout, MatrixAxis::Side::Columns, kLanes};
}

/// The axes of `matmul_units_packed`. That kernel computes the transposed product, so the weights
/// are the tensor cores' left operand, and a thread's results are neighbours in a row.
struct PackedAxes {
  /// `run` is as in PackedTiling.
  explicit PackedAxes(const Target& target, int run = 8);

  MatrixAxis depth;         // Of the activations: a thread loads a run of neighbours.
  MatrixAxis operand_rows;  // Of the activations.
  MatrixAxis result_rows;
  MatrixAxis result_columns;
  /// The part of K that the threads of a subgroup cover with an octet each.
  int panel_depth;
  /// Each matrix of float16 weights is one vector for each thread, in the order of the threads.
  ops::BlockOrder packing;
};

}  // namespace weft::selection
