#include "runtime/device/vulkan/features.h"

namespace weft::device::vulkan {

Extensions extensions_of(VkPhysicalDevice adapter) {
  Extensions names;
  for (const VkExtensionProperties& extension : enumerate<VkExtensionProperties>(
           vk().EnumerateDeviceExtensionProperties, adapter, nullptr)) {
    names.emplace(extension.extensionName);
  }
  return names;
}

Features::Features(VkPhysicalDevice adapter) {
  const Extensions present = extensions_of(adapter);
  const auto ask = [&](const char* extension, auto& features) {
    if (!present.contains(extension)) return;
    extensions_.push_back(extension);
    chain(head_, features);
  };
  chain(head_, storage_);
  ask(VK_KHR_SHADER_FLOAT16_INT8_EXTENSION_NAME, float16_);
  ask(VK_KHR_VULKAN_MEMORY_MODEL_EXTENSION_NAME, memory_model_);
  ask(VK_EXT_SUBGROUP_SIZE_CONTROL_EXTENSION_NAME, size_control_);
  ask(kMatrixExtension, matrices_);
  vk().GetPhysicalDeviceFeatures2(adapter, &head_);

  // Kernels guard their own accesses, and the driver's checks would slow them.
  head_.features = {.shaderFloat64 = head_.features.shaderFloat64};
  // Atomics have the device's scope, which the memory model forbids unless it has that too.
  if (memory_model_.vulkanMemoryModelDeviceScope == VK_FALSE) {
    memory_model_.vulkanMemoryModel = VK_FALSE;
    memory_model_.vulkanMemoryModelAvailabilityVisibilityChains = VK_FALSE;
  }
  const auto note = [&](const char* name, VkBool32 is_there) {
    if (is_there != VK_FALSE) names_.emplace_back(name);
  };
  if (present.contains(VK_KHR_SHADER_FLOAT_CONTROLS_EXTENSION_NAME)) {
    extensions_.push_back(VK_KHR_SHADER_FLOAT_CONTROLS_EXTENSION_NAME);
    note("float-controls", VK_TRUE);
  }
  note("shader-f16", float16_.shaderFloat16);
  note("shader-f64", head_.features.shaderFloat64);
  note("storage-16bit", storage_.storageBuffer16BitAccess);
  note("vulkan-memory-model", memory_model_.vulkanMemoryModel);
  note("subgroup-size-control",
       size_control_.subgroupSizeControl & size_control_.computeFullSubgroups);
  matrices_.checks_bounds = VK_FALSE;
  note("cooperative-matrix", matrices_.is_supported & memory_model_.vulkanMemoryModel);
}

void Features::enable(VkDeviceCreateInfo& info) const {
  info.pNext = &head_;
  info.enabledExtensionCount = static_cast<uint32_t>(extensions_.size());
  info.ppEnabledExtensionNames = extensions_.data();
}

}  // namespace weft::device::vulkan
