// What Weft knows of GPUs and their drivers beyond what they report: one table for every backend.
#pragma once

#include <weft/device_info.h>

#include <functional>
#include <optional>
#include <string_view>

#include "base/target.h"

namespace weft::device {

/// What an API reports of its adapter. GL reports only the name.
struct AdapterIdentity {
  std::string_view name;
  std::optional<DeviceKind> kind;
  uint32_t vendor_id = 0;   // A PCI or Khronos id.
  std::string_view vendor;  // As a browser's WebGPU names it.
};

/// Estimates for the fields of Target, to be used where the driver reports nothing.
struct AdapterTraits {
  DeviceKind kind = DeviceKind::Integrated;
  int compute_units = 64;
  int min_subgroup_size = 4;  // The range that WebGPU allows.
  int max_subgroup_size = 128;
  int64_t max_loop_steps = INT64_MAX;
  bool has_fast_shared_memory = true;
};

AdapterTraits traits_of(const AdapterIdentity& adapter);

/// The target of a WebGPU device, native or in a browser. `limit` takes a name from the standard.
Target webgpu_target(const std::function<int64_t(const char*)>& limit, const AdapterTraits& traits);

/// Mesa's device-select layer looks for a Wayland display, and libwayland prints an error where
/// there is no desktop session. This mutes it there. Call it before the Vulkan drivers start.
void silence_device_select_layer();

}  // namespace weft::device
