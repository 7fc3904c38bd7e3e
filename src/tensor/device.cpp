// The members of a Device that is open.
#include <weft/device.h>

#include "tensor/context.h"

namespace weft {

engine::Engine& detail::engine_of(const Device& device) {
  return TensorContext::of(device).engine();
}

const DeviceInfo& Device::info() const { return detail::engine_of(*this).info(); }
PerformanceMonitor& Device::monitor() const { return detail::engine_of(*this).monitor(); }
MemoryTracker& Device::memory() const { return detail::engine_of(*this).memory(); }
void Device::synchronize() const { detail::engine_of(*this).synchronize(); }

void Device::trim() const {
  detail::TensorContext::of(*this).forget_plans();
  detail::engine_of(*this).trim();
}

}  // namespace weft
