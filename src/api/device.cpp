#include <weft/device.h>

#include "api/engines.h"
#include "api/tensor/context.h"
#include "base/error.h"
#include "device/webgpu/backend.h"
#include "runtime/runtime.h"

namespace weft {

namespace webgpu = device::webgpu;

std::string_view name_of(DeviceKind kind) {
  constexpr std::string_view kNames[] = {"discrete", "integrated", "software", "reference"};
  return kNames[static_cast<int>(kind)];
}

Device::Device(std::shared_ptr<api::Engine> engine)
    : engine_(std::move(engine)), tensors_(std::make_shared<api::TensorContext>(*engine_)) {}

Device Device::open(std::string_view backend, const DeviceOptions& options) {
  if (backend == "cpu") return Device(api::make_cpu_engine());
  if (backend != "auto" && backend != "webgpu") {
    fail(ErrorKind::InvalidArgument, "there is no device '{}'; choose auto, webgpu or cpu",
         backend);
  }
  if (backend == "auto" && !options.adapter && !is_available("webgpu")) {
    runtime::warn(options, "using the slow cpu device, as " + webgpu::unavailable_reason());
    return open("cpu", options);
  }
  return Device(api::make_gpu_engine(webgpu::open(options), options));
}

Device Device::default_device() {
  // Never closed: at exit, the driver may be gone before it.
  static const Device* const device = new Device(open());
  return *device;
}

std::vector<DeviceInfo> Device::list() {
  std::vector<DeviceInfo> devices = webgpu::list_adapters();
  devices.push_back(api::cpu_device_info());
  return devices;
}

bool Device::is_available(std::string_view backend) {
  if (backend == "webgpu") return webgpu::unavailable_reason().empty();
  return backend == "cpu" || backend == "auto";
}

const DeviceInfo& Device::info() const { return engine_->info(); }
PerformanceMonitor& Device::monitor() const { return engine_->monitor(); }
MemoryTracker& Device::memory() const { return engine_->memory(); }
void Device::synchronize() const { engine_->synchronize(); }

void Device::trim() const {
  tensors_->forget_plans();
  engine_->trim();
}

}  // namespace weft
