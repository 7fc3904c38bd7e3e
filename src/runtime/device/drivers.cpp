#include "runtime/device/drivers.h"

#include <cstdlib>

#include "base/parallel.h"

namespace weft::device {
namespace {

constexpr uint32_t kAmd = 0x1002;
constexpr uint32_t kMesa = 0x10005;
constexpr uint32_t kNvidia = 0x10de;

}  // namespace

int estimate_compute_units(DeviceKind kind, uint32_t vendor) {
  if (kind == DeviceKind::Discrete) return vendor == kNvidia ? 128 : 64;
  return kind == DeviceKind::Integrated ? 16 : host_threads();
}

int64_t max_loop_steps(DeviceKind kind, uint32_t vendor) {
  return vendor == kMesa && kind == DeviceKind::Software ? kMesaLoopSteps : INT64_MAX;
}

std::pair<int, int> subgroup_size_range(uint32_t vendor) {
  if (vendor == kNvidia) return {32, 32};
  return vendor == kAmd ? std::pair(32, 64) : std::pair(4, 128);  // The latter is WebGPU's range.
}

void silence_device_select_layer() {
  for (const char* variable : {"XDG_RUNTIME_DIR", "MESA_VK_DEVICE_SELECT", "DRI_PRIME"}) {
    if (std::getenv(variable) != nullptr) return;
  }
  setenv("NODEVICE_SELECT", "1", /*overwrite=*/0);
}

}  // namespace weft::device
