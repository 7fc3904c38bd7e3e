// A Device that is open. api/device.cpp finds and opens one, and so needs every backend.
#include <weft/device.h>

#include "api/tensor/context.h"

namespace weft {

Device::Device(std::shared_ptr<api::Engine> engine)
    : engine_(std::move(engine)), tensors_(std::make_shared<api::TensorContext>(*engine_)) {}

const DeviceInfo& Device::info() const { return engine_->info(); }
PerformanceMonitor& Device::monitor() const { return engine_->monitor(); }
MemoryTracker& Device::memory() const { return engine_->memory(); }
void Device::synchronize() const { engine_->synchronize(); }

void Device::trim() const {
  tensors_->forget_plans();
  engine_->trim();
}

}  // namespace weft
