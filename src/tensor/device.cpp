// A Device that is open. engine/native/open.cpp finds and opens one, and so needs every backend.
#include <weft/device.h>

#include "tensor/context.h"

namespace weft {

Device::Device(std::shared_ptr<api::Engine> engine)
    : engine_(std::move(engine)), tensors_(std::make_shared<api::TensorContext>(*engine_)) {}

const DeviceInfo& Device::info() const { return api::Engine::of(*this).info(); }
PerformanceMonitor& Device::monitor() const { return api::Engine::of(*this).monitor(); }
MemoryTracker& Device::memory() const { return api::Engine::of(*this).memory(); }
void Device::synchronize() const { api::Engine::of(*this).synchronize(); }

void Device::trim() const {
  api::TensorContext::of(*this).forget_plans();
  api::Engine::of(*this).trim();
}

}  // namespace weft
