// Timer: times draws with EXT_disjoint_timer_query. The context must be current.
#pragma once

#include <deque>

#include "runtime/device/gl/replay.h"

namespace weft::device::gl {

class Timer {
 public:
  /// Without a clock, the driver reports only durations, so the dispatches are laid end to end.
  Timer(Context& context, bool has_clock) : context_(context), has_clock_(has_clock) {}

  /// Runs the steps, with queries around each dispatch.
  void run(std::span<const Step> steps, TimingCallback on_times);
  /// Calls back for the runs whose times are available. If the driver reports that its clock was
  /// disturbed (disjoint), the runs are dropped.
  void collect();
  bool is_idle() const { return runs_.empty(); }

 private:
  struct Run {
    std::vector<QueryHandle> queries;
    TimingCallback on_times;
  };

  std::vector<TimeSpan> times_of(const Run& run);

  Context& context_;
  bool has_clock_;
  uint64_t last_end_ = 0;
  std::deque<Run> runs_;
};

}  // namespace weft::device::gl
