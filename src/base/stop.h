// Cooperative cancellation. A public API call opens a StopScope, and long work polls `check_stop`.
#pragma once

#include <chrono>
#include <functional>
#include <mutex>

namespace weft {

/// While the scope lives, `check_stop` on this thread asks `should_stop`, which must outlive the
/// scope. An empty function changes nothing.
class StopScope {
 public:
  explicit StopScope(const std::function<bool()>& should_stop);
  StopScope(const StopScope&) = delete;
  StopScope& operator=(const StopScope&) = delete;
  ~StopScope();

 private:
  friend void check_stop();

  const std::function<bool()>& should_stop_;
  StopScope* outer_;
  bool has_stopped_ = false;
};

/// How often a blocking wait polls for cancellation.
constexpr std::chrono::milliseconds kStopInterval{1};

/// Whether this thread is within a scope.
bool can_stop();
/// Throws a `Cancelled` error if the innermost scope asks to stop.
void check_stop();

/// Locks a timed mutex, and polls for cancellation while it waits.
template <typename Mutex>
std::unique_lock<Mutex> lock_or_stop(Mutex& mutex) {
  if (!can_stop()) return std::unique_lock(mutex);
  std::unique_lock lock(mutex, std::try_to_lock);
  while (!lock && !lock.try_lock_for(kStopInterval)) check_stop();
  return lock;
}

}  // namespace weft
