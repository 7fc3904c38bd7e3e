// What Weft knows of GPUs and their drivers beyond what they report: one table for every backend.
#pragma once

#include <weft/device_info.h>

#include <climits>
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
  /// Whether Metal may be underneath, by way of wgpu or MoltenVK.
  bool may_be_metal = false;
};

/// Estimates for the fields of Target where the driver reports nothing, and bounds where it reports
/// more than works well.
struct AdapterTraits {
  DeviceKind kind = DeviceKind::Integrated;
  int compute_units = 64;
  int least_gflops = 25;      // An estimate for the family's slowest integrated GPU.
  int min_subgroup_size = 4;  // The range that WebGPU allows.
  int max_subgroup_size = 128;
  int max_workgroup_threads = INT_MAX;
  int shared_memory_bytes = 32 << 10;
  int max_storage_buffers = INT_MAX;
  int64_t max_loop_steps = INT64_MAX;
  bool has_fast_shared_memory = true;
  bool has_many_registers = false;
  Infinities infinities = Infinities::AssumedAbsent;
};

AdapterTraits traits_of(const AdapterIdentity& adapter);

/// Completes a target that holds a compute device's limits. `compute_units` is zero unless the
/// driver reports them.
Target with_traits(Target limits, const AdapterTraits& traits, int compute_units = 0);

/// What a Vulkan driver reports that tells one generation of a maker's GPUs from another.
struct Generation {
  uint32_t vendor_id;
  bool is_radv;  // Mesa's driver for AMD.
  uint32_t min_subgroup_size;
  bool has_mixed_byte_dot;  // Whether a dot product of signed and unsigned bytes is accelerated.
};

/// Whether the cooperative matrices that a driver offers are real, and faster than plain
/// arithmetic.
bool has_fast_matrices(const Generation& gpu);

/// Whether Weft's test suite is run on this GPU and driver.
bool is_tested(const DeviceInfo& device);

/// The target of a WebGPU device, native or in a browser. `limit` takes a name from the standard.
Target webgpu_target(const std::function<int64_t(const char*)>& limit, const AdapterTraits& traits);

/// Mesa's device-select layer looks for a Wayland display, and libwayland prints an error where
/// there is no desktop session. This mutes it there. Call it before the Vulkan drivers start.
void silence_device_select_layer();

}  // namespace weft::device
