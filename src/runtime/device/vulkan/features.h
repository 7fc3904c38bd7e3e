// The optional parts of Vulkan that Weft's shaders can use.
#pragma once

#include <set>
#include <utility>

#include "runtime/device/vulkan/library.h"
#include "runtime/device/vulkan/matrix_extension.h"

namespace weft::device::vulkan {

using Extensions = std::set<std::string, std::less<>>;

Extensions extensions_of(VkPhysicalDevice adapter);

/// Puts `link` into the chain of structures that starts at `head`.
void chain(auto& head, auto& link) { link.pNext = std::exchange(head.pNext, &link); }

/// Those that an adapter has, in the form that enables them on a device.
class Features {
 public:
  explicit Features(VkPhysicalDevice adapter);
  Features(const Features&) = delete;
  Features& operator=(const Features&) = delete;

  /// As `DeviceInfo::features` lists them.
  const std::vector<std::string>& names() const { return names_; }
  /// `info` then points into this object.
  void enable(VkDeviceCreateInfo& info) const;

 private:
  VkPhysicalDeviceFeatures2 head_{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2};
  VkPhysicalDevice16BitStorageFeatures storage_{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_16BIT_STORAGE_FEATURES};
  VkPhysicalDeviceShaderFloat16Int8Features float16_{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_FLOAT16_INT8_FEATURES};
  VkPhysicalDeviceVulkanMemoryModelFeatures memory_model_{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_MEMORY_MODEL_FEATURES};
  VkPhysicalDeviceSubgroupSizeControlFeaturesEXT size_control_{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_SIZE_CONTROL_FEATURES_EXT};
  MatrixFeatures matrices_;
  std::vector<const char*> extensions_;
  std::vector<std::string> names_;
};

}  // namespace weft::device::vulkan
