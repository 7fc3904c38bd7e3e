#include <fmt/core.h>
#include <weft/measure.h>

#include <algorithm>

#include "base/sort.h"

namespace weft {
namespace {

constexpr double kGiga = 1e9;

double per_second(int64_t amount, double ms) {
  return ms > 0 ? static_cast<double>(amount) * 1e3 / ms : 0;
}

}  // namespace

double Measurement::throughput() const { return per_second(elements, duration_ms()); }

double Statistics::mean_ms() const { return count > 0 ? total_ms / static_cast<double>(count) : 0; }
double Statistics::throughput() const { return per_second(elements, total_ms); }
double Statistics::gigabytes_per_second() const { return per_second(bytes, total_ms) / kGiga; }
double Statistics::gigaflops_per_second() const { return per_second(flops, total_ms) / kGiga; }

void PerformanceMonitor::set_history_limit(size_t limit) {
  const std::lock_guard lock(mutex_);
  history_limit_ = limit;
  while (history_.size() > history_limit_) history_.pop_front();
}

void PerformanceMonitor::record(Measurement measurement) {
  if (!enabled()) return;
  const std::lock_guard lock(mutex_);
  const double ms = measurement.duration_ms();
  const Statistics first{.name = measurement.name, .min_ms = ms, .max_ms = ms};
  Statistics& totals = statistics_.try_emplace(measurement.name, first).first->second;
  totals.count += 1;
  totals.total_ms += ms;
  totals.min_ms = std::min(totals.min_ms, ms);
  totals.max_ms = std::max(totals.max_ms, ms);
  totals.elements += measurement.elements;
  totals.bytes += measurement.bytes;
  totals.flops += measurement.flops;

  history_.push_back(std::move(measurement));
  if (history_.size() > history_limit_) history_.pop_front();
}

std::vector<Measurement> PerformanceMonitor::history() const {
  const std::lock_guard lock(mutex_);
  return {history_.begin(), history_.end()};
}

std::vector<Statistics> PerformanceMonitor::statistics() const {
  const std::lock_guard lock(mutex_);
  std::vector<Statistics> rows;
  rows.reserve(statistics_.size());
  for (const auto& [name, totals] : statistics_) rows.push_back(totals);
  sort_by(rows, std::greater{}, &Statistics::total_ms);
  return rows;
}

void PerformanceMonitor::clear() {
  const std::lock_guard lock(mutex_);
  history_.clear();
  statistics_.clear();
}

std::string PerformanceMonitor::report() const {
  std::string text =
      fmt::format("{:>7} {:>10} {:>9} {:>9} {:>9} {:>11} {:>8} {:>9}  name\n", "count", "total ms",
                  "mean ms", "min ms", "max ms", "elements/s", "GB/s", "GFLOP/s");
  for (const Statistics& row : statistics()) {
    text += fmt::format("{:7} {:10.3f} {:9.3f} {:9.3f} {:9.3f} {:11.3g} {:8.1f} {:9.1f}  {}\n",
                        row.count, row.total_ms, row.mean_ms(), row.min_ms, row.max_ms,
                        row.throughput(), row.gigabytes_per_second(), row.gigaflops_per_second(),
                        row.name);
  }
  return text;
}

}  // namespace weft
