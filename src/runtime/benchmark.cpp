#include <weft/measure.h>

#include <algorithm>
#include <chrono>
#include <numeric>

#include "base/error.h"

namespace weft {

BenchmarkResult benchmark(const std::function<void()>& fn, int iterations, int warmup) {
  if (iterations < 1 || warmup < 0) {
    fail(ErrorKind::InvalidArgument,
         "benchmark needs at least 1 iteration and 0 warm-up calls, but got {} and {}", iterations,
         warmup);
  }
  for (int i = 0; i < warmup; ++i) fn();

  using Clock = std::chrono::steady_clock;
  std::vector<double> times;
  for (int i = 0; i < iterations; ++i) {
    const Clock::time_point start = Clock::now();
    fn();
    times.push_back(std::chrono::duration<double, std::milli>(Clock::now() - start).count());
  }

  std::vector<double> sorted = times;
  std::ranges::sort(sorted);
  return {
      .times_ms = std::move(times),
      .median_ms = std::midpoint(sorted[(iterations - 1) / 2], sorted[iterations / 2]),
      .mean_ms = std::accumulate(sorted.begin(), sorted.end(), 0.0) / iterations,
      .min_ms = sorted.front(),
      .max_ms = sorted.back(),
  };
}

}  // namespace weft
