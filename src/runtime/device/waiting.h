// How the native backends wait for the GPU: spin briefly, then sleep.
#pragma once

#include <weft/device_info.h>

#include <algorithm>
#include <chrono>
#include <thread>

#include "base/stop.h"

namespace weft::device {

/// Calls `poll` until it returns true. After a short spin this returns early, so that the caller
/// can block in the driver, if it may. A cancellable thread keeps polling, and checks for a stop.
template <typename Poll>
void poll_for_a_while(const DeviceInfo& device, const Poll& poll, bool may_block = true) {
  using Clock = std::chrono::steady_clock;
  // To sleep and be woken costs tens of microseconds, which matters only to short runs. A software
  // device needs the core that spinning takes.
  const std::chrono::microseconds spin_time(device.is_hardware() ? 5000 : 100);
  constexpr int kNapsPerWait = 128;  // Short naps, because the last one delays the result.

  const Clock::time_point start = Clock::now();
  while (!poll()) {
    const Clock::duration waited = Clock::now() - start;
    if (waited < spin_time) continue;
    if (may_block && !can_stop()) return;
    check_stop();
    std::this_thread::sleep_for(std::min<Clock::duration>(waited / kNapsPerWait, kStopInterval));
  }
}

}  // namespace weft::device
