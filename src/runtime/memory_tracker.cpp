#include <weft/measure.h>

#include <algorithm>

#include "base/error.h"

namespace weft {

void MemoryTracker::allocate(std::string_view label, int64_t bytes) {
  if (bytes < 0) fail(ErrorKind::InvalidArgument, "cannot allocate {} bytes of '{}'", bytes, label);
  const std::lock_guard lock(mutex_);
  auto found = by_label_.find(label);
  if (found == by_label_.end()) {
    found = by_label_.emplace(label, MemoryUsage{.label = std::string(label)}).first;
  }
  for (MemoryUsage* usage : {&found->second, &total_}) {
    usage->allocations += 1;
    usage->current_bytes += bytes;
    usage->peak_bytes = std::max(usage->peak_bytes, usage->current_bytes);
  }
}

void MemoryTracker::release(std::string_view label, int64_t bytes) {
  const std::lock_guard lock(mutex_);
  const auto found = by_label_.find(label);
  if (found == by_label_.end() || found->second.allocations == 0 || bytes < 0 ||
      bytes > found->second.current_bytes) {
    fail(ErrorKind::InvalidArgument, "{} bytes of '{}' were not allocated", bytes, label);
  }
  for (MemoryUsage* usage : {&found->second, &total_}) {
    usage->allocations -= 1;
    usage->current_bytes -= bytes;
  }
}

int64_t MemoryTracker::current_bytes() const {
  const std::lock_guard lock(mutex_);
  return total_.current_bytes;
}

int64_t MemoryTracker::peak_bytes() const {
  const std::lock_guard lock(mutex_);
  return total_.peak_bytes;
}

std::vector<MemoryUsage> MemoryTracker::usage() const {
  const std::lock_guard lock(mutex_);
  std::vector<MemoryUsage> rows;
  rows.reserve(by_label_.size());
  for (const auto& [label, usage] : by_label_) rows.push_back(usage);
  return rows;
}

void MemoryTracker::reset() {
  const std::lock_guard lock(mutex_);
  std::erase_if(by_label_, [](const auto& entry) { return entry.second.allocations == 0; });
  for (auto& [label, usage] : by_label_) usage.peak_bytes = usage.current_bytes;
  total_.peak_bytes = total_.current_bytes;
}

std::string MemoryTracker::report() const {
  const auto line = [](const MemoryUsage& row, std::string_view label) {
    constexpr double kMebibyte = 1 << 20;
    return fmt::format("{:11} {:12.3f} {:10.3f}  {}\n", row.allocations,
                       static_cast<double>(row.current_bytes) / kMebibyte,
                       static_cast<double>(row.peak_bytes) / kMebibyte, label);
  };
  const std::lock_guard lock(mutex_);
  std::string text = "allocations  current MiB   peak MiB  label\n";
  for (const auto& [label, usage] : by_label_) text += line(usage, label);
  return text + line(total_, "total");
}

}  // namespace weft
