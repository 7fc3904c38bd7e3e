// AheadOfTime: compiles every stage that declared ranges of sizes need, and runs nothing. The
// ranges make a box of sizes, which it cuts into smaller boxes until each needs just one list of
// stages.
#pragma once

#include "model/runner.h"

namespace weft::model {

class AheadOfTime {
 public:
  /// For the ranges of `runner`, which must outlive this object. A stream gives what it carries.
  /// Throws if a range is invalid.
  explicit AheadOfTime(Runner& runner, std::vector<ir::Donation> carried = {});

  bool is_done() const { return boxes_.empty(); }
  /// Compiles for one more box, and reports progress. A browser yields between calls.
  void advance();
  void finish() {
    while (!is_done()) advance();
  }

 private:
  /// `count` sizes from `first` on.
  struct Side {
    int64_t first;
    int64_t step;
    int64_t count;
  };
  /// A side, or a size, for each of `ranges_`.
  using Box = std::vector<Side>;
  using Point = std::vector<int64_t>;
  using Stages = std::vector<const CompiledStage*>;

  std::optional<int64_t> size_at(const Point& point, const std::string& name);
  Arguments arguments_at(const Point& point);
  /// The stages of a run at `point`, which it compiles and pins.
  Stages stages_at(const Point& point);
  Stages dry_run(const Point& point, Arguments arguments);
  void pin(const CompiledStagePtr& compiled, const Arguments& arguments);
  void check_all_used() const;

  Runner& runner_;
  const SizeRanges& ranges_;
  std::vector<ir::Donation> carried_;
  std::vector<bool> is_used_;  // For each of `ranges_`.
  std::vector<Box> boxes_;     // Still to do.
  double total_ = 1;           // Points, in the ranges and in the boxes that are done.
  double done_ = 0;
};

}  // namespace weft::model
