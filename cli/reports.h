// The results of `weft bench` and `weft profile`, which are printed as text or as JSON.
#pragma once

#include <weft/measure.h>
#include <weft/model.h>

#include <vector>

namespace weft::cli {

struct BenchReport {
  DeviceInfo device;
  NamedShapes inputs;
  double first_result_ms = 0;
  BenchmarkResult times;
  ModelStatistics statistics;
};

struct KernelProfile {
  Measurement dispatch;  ///< From the first run.
  Statistics totals;     ///< Over all runs.
};

struct ProfileReport {
  DeviceInfo device;
  int iterations = 0;
  std::vector<KernelProfile> kernels;  ///< One for each dispatch of a run, in order.
  double total_ms = 0;                 ///< The sum of their means.
  std::vector<MemoryUsage> memory;
  ModelStatistics statistics;
};

}  // namespace weft::cli
