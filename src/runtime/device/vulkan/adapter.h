// Vulkan physical devices, and the logical device that is opened on one.
#pragma once

#include <weft/device_info.h>

#include "base/target.h"
#include "runtime/device/vulkan/features.h"

namespace weft::device::vulkan {

/// A physical device, and the limits and features that Weft may use.
struct Adapter {
  VkPhysicalDevice handle;
  DeviceInfo info;
  Target target;
  VkPhysicalDeviceProperties properties;
  uint32_t queue_family;
  uint32_t timestamp_bits;  // Zero if there are no timestamps.
  /// Whether the host can map the memory that is fastest for kernels.
  bool has_unified_memory;
  /// Whether a pipeline must request the target's subgroup size to be sure of getting it.
  bool sets_subgroup_size = false;
};

/// Adds to the adapter's target what it has beyond plain 32-bit arithmetic: subgroups, rounding to
/// float16, float64, and tensor cores (cooperative matrices).
void find_arithmetic(Adapter& adapter, const Properties& properties);

/// The adapter that `options` ask for, and a logical device on it with one queue.
struct Context {
  explicit Context(const DeviceOptions& options);
  ~Context();
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;

  Adapter adapter;
  VkDevice device = VK_NULL_HANDLE;
  VkQueue queue = VK_NULL_HANDLE;
};

}  // namespace weft::device::vulkan
