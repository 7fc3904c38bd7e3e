// Stands in for the GL device in a build without EGL.
#include "runtime/device/gl/backend.h"

#include "base/error.h"

namespace weft::device::gl {

std::vector<DeviceInfo> list_adapters() { return {}; }

bool may_have_gpu() { return false; }

const std::string& unavailable_reason() {
  static const auto* const reason = new std::string("this build of Weft has no EGL");
  return *reason;
}

std::unique_ptr<Device> open(const DeviceOptions& /*options*/) {
  fail(ErrorKind::Device, "GL is not available: {}", unavailable_reason());
}

}  // namespace weft::device::gl
