// Runtime: a device and what all work on it shares: the lock, buffer pool, program cache and
// measurements.
#pragma once

#include <weft/measure.h>

#include <atomic>
#include <mutex>

#include "base/os/fork.h"
#include "base/stop.h"
#include "base/warnings.h"
#include "runtime/buffer_pool.h"
#include "runtime/program_cache.h"

namespace weft::runtime {

class Scratch;

/// Whether a thread may wait for the device. In a browser it may not: there the front calls
/// `poll(false)` from its event loop, until what it started is ready.
enum class Waiting : bool { Forbidden, Allowed };

/// Users of a runtime keep it alive, and hold its lock while they use it.
class Runtime {
 public:
  using Lock = std::unique_lock<std::recursive_timed_mutex>;

  explicit Runtime(std::unique_ptr<device::Device> device, const DeviceOptions& options = {},
                   Waiting waiting = Waiting::Allowed);

  /// Throws in a forked child, so a destructor must ask `are_drivers_usable` first.
  Lock lock() {
    check_drivers_usable();
    return Lock(mutex_);
  }
  /// Like `lock`, but the wait can be cancelled, and deferred cleanups run.
  Lock lock_cancellably();
  /// Calls `cleanup` under the lock. A cancellable thread does not wait for the lock, but defers
  /// `cleanup` to the next `lock_cancellably`.
  template <typename Cleanup>
  void clean_up(Cleanup cleanup) {
    if (!are_drivers_usable()) return leak(std::move(cleanup));
    const Lock held = can_stop() ? Lock(mutex_, std::try_to_lock) : lock();
    held ? cleanup() : defer(std::move(cleanup));
  }

  device::Device& device() { return *device_; }
  const Target& target() const { return target_; }
  /// Amends the device's target with what probes found, before anything is compiled for it.
  void set_target(const Target& target) { target_ = target; }
  BufferPool& pool() { return pool_; }
  ProgramCache& programs() { return programs_; }
  PerformanceMonitor& monitor() { return monitor_; }
  MemoryTracker& memory() { return memory_; }

  /// Calls `action`, which uses the device. On OutOfMemory, frees spare memory and retries once.
  template <typename Action>
  auto retry_on_oom(const Action& action) {
    try {
      return action();
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::OutOfMemory) throw;
    }
    free_spare_memory();
    return action();
  }
  /// Frees the buffers that are kept only for reuse: pooled, scratch and staging ones.
  void free_spare_memory();
  void add_scratch(const std::shared_ptr<Scratch>& scratch);

  /// Waits for the device if waiting is allowed. This only bounds the work in flight: the device
  /// executes calls in order, so no result depends on the wait.
  void wait_if_allowed();

  /// Submits `batch`. While the monitor is on, it also times each dispatch and records it as the
  /// corresponding entry of `describe()`.
  void submit(const device::BatchPtr& batch,
              const std::function<std::vector<Measurement>()>& describe);

  void warn(const std::string& message) { warnings_.warn(message); }

 private:
  /// Converts a device timestamp to milliseconds since the first timestamp seen.
  double elapsed_ms(uint64_t nanoseconds);
  void defer(std::function<void()> cleanup);

  std::recursive_timed_mutex mutex_;
  Waiting waiting_;
  // The device's callbacks use these three members, so they must outlive `device_`.
  std::optional<uint64_t> epoch_;
  PerformanceMonitor monitor_;
  MemoryTracker memory_;
  std::unique_ptr<device::Device> device_;
  Target target_ = device_->target();
  BufferPool pool_;
  ProgramCache programs_;
  std::vector<std::weak_ptr<Scratch>> scratches_;
  Warnings warnings_;

  std::mutex cleanups_mutex_;
  std::vector<std::function<void()>> cleanups_;
  std::atomic<bool> has_cleanups_ = false;
};

using RuntimePtr = std::shared_ptr<Runtime>;

}  // namespace weft::runtime
