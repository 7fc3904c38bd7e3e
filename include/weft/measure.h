/// Profiling: kernel times, memory use, and a benchmark helper.
#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

namespace weft {

/// One execution of a kernel, or anything else that a caller has timed.
struct Measurement {
  std::string name;
  double start_ms = 0;  ///< For kernels, on the device's clock, from the first one measured.
  double end_ms = 0;
  std::array<int64_t, 3> workgroups = {};
  int64_t elements = 0;  ///< Written.
  int64_t bytes = 0;     ///< Read and written, counting each operand once.
  int64_t flops = 0;
  std::string kind;                  ///< Such as "map" or "matmul".
  std::vector<std::string> sources;  ///< The ONNX nodes or labels that were fused into it.

  double duration_ms() const { return end_ms - start_ms; }
  /// Elements per second.
  double throughput() const;
};

/// Totals over the measurements of one name.
struct Statistics {
  std::string name;
  int64_t count = 0;
  double total_ms = 0;
  double min_ms = 0;
  double max_ms = 0;
  int64_t elements = 0;
  int64_t bytes = 0;
  int64_t flops = 0;

  double mean_ms() const;
  /// Elements per second.
  double throughput() const;
  double gigabytes_per_second() const;
  double gigaflops_per_second() const;
};

/// Collects measurements. While a device's monitor is on, the device times each kernel and waits
/// for each run, which slows runs down. Safe to use from several threads.
class PerformanceMonitor {
 public:
  /// It starts switched off.
  explicit PerformanceMonitor(size_t history_limit = 4096) : history_limit_(history_limit) {}

  void set_enabled(bool enabled) { enabled_ = enabled; }
  bool enabled() const { return enabled_; }
  void set_history_limit(size_t limit);

  /// Does nothing while the monitor is off.
  void record(Measurement measurement);
  /// The most recent measurements, oldest first.
  std::vector<Measurement> history() const;
  /// By name, over everything since the last `clear`; the largest total first.
  std::vector<Statistics> statistics() const;
  void clear();
  /// The statistics as a table.
  std::string report() const;

 private:
  std::atomic<bool> enabled_ = false;
  mutable std::mutex mutex_;
  size_t history_limit_;
  std::deque<Measurement> history_;
  std::map<std::string, Statistics> statistics_;
};

struct MemoryUsage {
  std::string label;
  int64_t allocations = 0;  ///< Those that are alive.
  int64_t current_bytes = 0;
  int64_t peak_bytes = 0;
};

/// Counts allocations by label. Safe to use from several threads.
class MemoryTracker {
 public:
  void allocate(std::string_view label, int64_t bytes);
  void release(std::string_view label, int64_t bytes);

  int64_t current_bytes() const;
  int64_t peak_bytes() const;
  /// In the order of the labels.
  std::vector<MemoryUsage> usage() const;
  /// Forgets the past: each peak starts again from what is allocated now.
  void reset();
  /// The usage as a table.
  std::string report() const;

 private:
  mutable std::mutex mutex_;
  MemoryUsage total_;
  std::map<std::string, MemoryUsage, std::less<>> by_label_;
};

struct BenchmarkResult {
  std::vector<double> times_ms;  ///< Of each iteration, in order.
  double median_ms = 0;
  double mean_ms = 0;
  double min_ms = 0;
  double max_ms = 0;
};

/// Calls `fn` `warmup` times, then times `iterations` calls by the host's clock. Work on a device
/// counts only if `fn` waits for it, by reading a result or with `Device::synchronize`.
BenchmarkResult benchmark(const std::function<void()>& fn, int iterations = 20, int warmup = 3);

}  // namespace weft
