// The members of Device that find and open devices. They link every native backend.
#include <weft/device.h>

#include "engine/native/open.h"
#include "engine/native/tuning_cache.h"
#include "tensor/context.h"

namespace weft {

Device Device::open(std::string_view backend, const DeviceOptions& options) {
  return detail::TensorContext::make_device(engine::open(backend, options));
}

Device Device::default_device() {
  // Never closed: at exit, the driver may be gone before it.
  static const Device* const device = new Device(open());
  return *device;
}

std::vector<DeviceInfo> Device::list() { return engine::list(); }
bool Device::is_available(std::string_view backend) { return engine::is_available(backend); }

std::vector<DeviceCheck> Device::test(std::string_view backend, const DeviceOptions& options) {
  return engine::test(backend, options);
}

void Device::forget_tuning() const {
  engine::TuningCache(info()).clear();
  context_->engine().set_winners({});
  context_->forget_plans();
}

}  // namespace weft
