// How threads share the domain of a Reduce item, seen as rows (kept) of columns (reduced).
#pragma once

#include "compiler/schedule/schedule.h"

namespace weft::codegen {

struct ReduceGeometry {
  enum class Lanes { None, Rows, Columns };

  /// The kept and the reduced axes, outermost in memory first.
  std::vector<int> row_axes;
  std::vector<int> column_axes;
  Lanes lanes = Lanes::None;
  /// Counted in vectors, on the side that has the lanes.
  Dim rows;
  Dim columns;

  int threads_per_row = 1;
  int rows_per_group = 1;
  /// Whether neighbouring threads take neighbouring rows, since those are neighbours in memory.
  bool rows_innermost = false;
  /// A thread takes this many neighbours along `row_axes[blocked_axis]`, which share loads: those
  /// of overlapping windows, or of the vector that multiplies a matrix.
  int rows_per_thread = 1;
  size_t blocked_axis = 0;
  /// A thread takes this many neighbouring columns at each step, so that it unpacks whole words.
  int run = 1;
  /// How many steps of a thread are unrolled. If that is all of them, their values stay in
  /// registers from one reduction to the next.
  int unroll = 1;
  bool over_windows = false;
  bool slides_along_lanes = false;  // Whether the lanes of a vector are overlapping windows.

  Dim steps() const { return ceil_div(columns / run, threads_per_row); }
};

/// A thread reduces up to this many columns alone, fully unrolled.
constexpr int64_t kShortRow = 49;

/// How many of a thread's steps to unroll: all of them, if they are at most `most` and the code
/// stays small.
int choose_unroll(const schedule::Item& item, int64_t steps, int64_t most);
std::string reduce_program_name(const schedule::Item& item);

ReduceGeometry choose_reduce_geometry(const schedule::Item& item, const schedule::Layouts& layouts,
                                      const Target& target);

}  // namespace weft::codegen
