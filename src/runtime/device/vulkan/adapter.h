#pragma once

#include <weft/device_info.h>

#include "base/target.h"
#include "runtime/device/vulkan/library.h"

namespace weft::device::vulkan {

/// A physical device, as far as Weft may use it.
struct Adapter {
  VkPhysicalDevice handle;
  DeviceInfo info;
  Target target;
  VkPhysicalDeviceProperties properties;
  uint32_t queue_family;
  uint32_t timestamp_bits;  // Zero if there are no timestamps.
  /// Whether the host can write to the memory that kernels are fastest with.
  bool has_unified_memory;
  /// Whether a pipeline must ask for the target's subgroup size, to be sure of it.
  bool sets_subgroup_size = false;
};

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
