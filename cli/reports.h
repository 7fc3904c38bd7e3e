// The results of `weft bench` and `weft profile`, which are printed as text or as JSON.
#pragma once

#include <weft/measure.h>
#include <weft/model.h>

#include <vector>

#include "roofline.h"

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
  double roofline_share = 0;
};

struct ProfileReport {
  DeviceInfo device;
  int iterations = 0;
  std::vector<KernelProfile> kernels;  ///< One for each dispatch of a run, in order.
  double total_ms = 0;                 ///< The sum of their means.
  Roofline roofline;
  double roofline_share = 0;  ///< The sum of their least times, over `total_ms`.
  std::vector<MemoryUsage> memory;
  ModelStatistics statistics;
};

}  // namespace weft::cli
