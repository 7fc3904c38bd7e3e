// Cancellation. A call of the public API opens a scope, and long work within it has stopping
// points.
#pragma once

#include <chrono>
#include <functional>
#include <mutex>

namespace weft {

/// While it lives, the stopping points of this thread ask `should_stop`, which must outlive it. An
/// empty one changes nothing.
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

/// How long a wait goes on between two stopping points.
constexpr std::chrono::milliseconds kStopInterval{1};

/// Whether this thread is within a scope.
bool can_stop();
/// A stopping point: throws a `Cancelled` error if the scope says so.
void check_stop();

/// Takes a timed mutex, with stopping points while it waits.
template <typename Mutex>
std::unique_lock<Mutex> lock_or_stop(Mutex& mutex) {
  if (!can_stop()) return std::unique_lock(mutex);
  std::unique_lock lock(mutex, std::try_to_lock);
  while (!lock && !lock.try_lock_for(kStopInterval)) check_stop();
  return lock;
}

}  // namespace weft
