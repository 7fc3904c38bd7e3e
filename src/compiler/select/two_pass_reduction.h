// A reduction in two passes that both read in the order of memory, whatever its axes and layout.
#pragma once

#include <algorithm>

#include "graph/ir/strides.h"

namespace weft::selection {

/// A Reduce's input as it lies in memory: alternating runs of kept and of reduced axes.
class ReductionRuns {
 public:
  ReductionRuns(const ir::Value& reduction, ir::Strides& strides);

  /// Whether the innermost axis is reduced, and long enough that a row's own threads fill whole
  /// cache lines. Otherwise neighbouring threads must take neighbouring results.
  bool has_contiguous_rows() const { return has_contiguous_rows_; }
  /// Whether short stretches of different rows alternate, so that one pass cannot read in order.
  bool is_interleaved() const { return is_interleaved_; }
  /// How many of a row's elements can be divided into parts.
  int64_t divisible_length() const {
    return product(pick(extents_, reduced_runs_)).typical() /
           (is_interleaved_ ? std::max<int64_t>(extents_.back().typical(), 1) : 1);
  }

  /// The first pass reduces parts of about `size` elements, and the second their results.
  ir::Value in_parts(int64_t size) const;

 private:
  /// A part is `length` elements of one run, times all of the reduced runs inside that.
  struct Cut {
    int run;
    int64_t length;
    std::vector<int> axes;  // Those that the first pass reduces, once the run is two axes.
    Dims between;           // The runs' extents after the first pass.
  };

  Cut cut_for(int64_t size) const;
  ir::Value as_parts(const ir::Value& x, const Cut& cut, const Scalar& fill) const;
  ir::Value second_pass(const ir::Value& results) const;
  ir::Value variance_in_parts(const ir::Value& x, const ir::Value& centre, const Cut& cut) const;

  ir::Value reduction_;
  std::vector<int> order_;  // Of the axes, outermost first.
  Dims extents_;            // Of the runs.
  std::vector<int> reduced_runs_;
  bool has_contiguous_rows_ = false;
  bool is_interleaved_ = false;
};

}  // namespace weft::selection
