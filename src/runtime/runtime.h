#pragma once

#include <weft/measure.h>

#include <mutex>
#include <set>

#include "runtime/buffer_pool.h"
#include "runtime/program_cache.h"

namespace weft::runtime {

/// A device, and what all the work on it shares. Everything in this folder holds `lock()` while it
/// uses them, and keeps the runtime alive.
class Runtime {
 public:
  explicit Runtime(std::unique_ptr<device::Device> device, const DeviceOptions& options = {},
                   Waiting waiting = Waiting::Allowed);

  std::unique_lock<std::recursive_mutex> lock() { return std::unique_lock(mutex_); }

  device::Device& device() { return *device_; }
  const Target& target() const { return device_->target(); }
  BufferPool& pool() { return pool_; }
  ProgramCache& programs() { return programs_; }
  PerformanceMonitor& monitor() { return monitor_; }
  MemoryTracker& memory() { return memory_; }

  /// Waits for the device if that is allowed. It is for bounding what piles up: as the device keeps
  /// to the order of the calls, no result depends on it.
  void catch_up() { device_->poll(waiting_ == Waiting::Allowed); }

  /// Passes each distinct message on once.
  void warn(const std::string& message);
  /// A time on the device's clock, as milliseconds since the first that was given.
  double elapsed_ms(uint64_t nanoseconds);

 private:
  std::recursive_mutex mutex_;
  Waiting waiting_;
  // The device's callbacks use these three, until it is closed.
  std::optional<uint64_t> epoch_;
  PerformanceMonitor monitor_;
  MemoryTracker memory_;
  std::unique_ptr<device::Device> device_;
  BufferPool pool_;
  ProgramCache programs_;
  std::function<void(std::string_view)> on_warning_;
  std::set<std::string> warnings_;
};

using RuntimePtr = std::shared_ptr<Runtime>;

/// Calls `options.on_warning`, or else writes to standard error.
void warn(const DeviceOptions& options, std::string_view message);

}  // namespace weft::runtime
