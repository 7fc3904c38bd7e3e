// What is known of drivers beyond what they tell. The functions are about Vulkan's, for the devices
// that reach them directly or through wgpu.
#pragma once

#include <weft/device_info.h>

#include <utility>

namespace weft::device {

/// Mesa's software driver guards against endless loops in this way, and reports nothing.
constexpr int64_t kMesaLoopSteps = 65535;

/// For Target::compute_units, where the driver does not tell. `vendor` is a PCI or Khronos id.
int estimate_compute_units(DeviceKind kind, uint32_t vendor);
/// For Target::max_loop_steps.
int64_t max_loop_steps(DeviceKind kind, uint32_t vendor);
/// The least and the most threads that a subgroup may have, where the driver does not tell.
std::pair<int, int> subgroup_size_range(uint32_t vendor);

/// Mesa's layer that sorts adapters looks for a Wayland display, and where there is no session it
/// prints an error for that. Weft ranks the adapters itself. Call this before the drivers start.
void silence_device_select_layer();

}  // namespace weft::device
