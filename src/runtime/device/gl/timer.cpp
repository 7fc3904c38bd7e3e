#include "runtime/device/gl/timer.h"

namespace weft::device::gl {
namespace {

bool is_available(const QueryHandle& query) {
  GLuint available = GL_FALSE;
  gl().GetQueryObjectuiv(query.get(), GL_QUERY_RESULT_AVAILABLE, &available);
  return available != GL_FALSE;
}

uint64_t nanoseconds_of(const QueryHandle& query) {
  GLuint64 nanoseconds = 0;
  gl().GetQueryObjectui64vEXT(query.get(), GL_QUERY_RESULT, &nanoseconds);
  return nanoseconds;
}

// Reading the flag clears it.
bool was_disturbed() { return get_integer(GL_GPU_DISJOINT_EXT) != 0; }

}  // namespace

void Timer::run(std::span<const Step> steps, TimingCallback on_times) {
  if (is_idle()) was_disturbed();  // Clears a stale flag.

  Run run{.on_times = std::move(on_times)};
  const auto new_query = [&] {
    return run.queries.emplace_back(context_, generate(gl().GenQueries)).get();
  };
  Replay replay;
  for (const Step& step : steps) {
    if (!std::holds_alternative<DrawStep>(step)) {
      replay.run(step);
    } else if (has_clock_) {
      gl().QueryCounterEXT(new_query(), GL_TIMESTAMP_EXT);
      replay.run(step);
      gl().QueryCounterEXT(new_query(), GL_TIMESTAMP_EXT);
    } else {
      gl().BeginQuery(GL_TIME_ELAPSED_EXT, new_query());
      replay.run(step);
      gl().EndQuery(GL_TIME_ELAPSED_EXT);
    }
  }
  if (!run.queries.empty()) runs_.push_back(std::move(run));
}

void Timer::collect() {
  if (context_.loss()) runs_.clear();
  while (!runs_.empty() && is_available(runs_.front().queries.back())) {
    if (was_disturbed()) return runs_.clear();
    runs_.front().on_times(times_of(runs_.front()));
    runs_.pop_front();
  }
}

std::vector<TimeSpan> Timer::times_of(const Run& run) {
  std::vector<TimeSpan> times;
  for (size_t i = 0; i < run.queries.size();) {
    const uint64_t start = has_clock_ ? nanoseconds_of(run.queries[i++]) : last_end_;
    last_end_ = (has_clock_ ? 0 : start) + nanoseconds_of(run.queries[i++]);
    times.push_back({start, last_end_});
  }
  return times;
}

}  // namespace weft::device::gl
