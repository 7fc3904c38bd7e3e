#include "runtime/device/vulkan/features.h"

#include <set>

namespace weft::device::vulkan {
namespace {

/// Puts `link` into the pNext chain that starts at `head`.
void chain(auto& head, auto& link) { link.pNext = std::exchange(head.pNext, &link); }

std::set<std::string> extensions_of(VkPhysicalDevice adapter) {
  std::set<std::string> names;
  for (const VkExtensionProperties& extension : enumerate<VkExtensionProperties>(
           vk().EnumerateDeviceExtensionProperties, adapter, nullptr)) {
    names.emplace(extension.extensionName);
  }
  return names;
}

}  // namespace

Properties::Properties(VkPhysicalDevice adapter) {
  const auto present = extensions_of(adapter);
  VkPhysicalDeviceProperties2 head{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2};
  const auto ask = [&](const char* extension, auto& properties) {
    if (present.contains(extension)) chain(head, properties);
  };
  chain(head, allocations);
  chain(head, subgroups);
  ask(VK_EXT_SUBGROUP_SIZE_CONTROL_EXTENSION_NAME, subgroup_sizes);
  ask(VK_KHR_SHADER_FLOAT_CONTROLS_EXTENSION_NAME, float_controls);
  ask(VK_KHR_SHADER_INTEGER_DOT_PRODUCT_EXTENSION_NAME, dot_product);
  ask(VK_KHR_MAINTENANCE_4_EXTENSION_NAME, buffers);
  ask(VK_KHR_DRIVER_PROPERTIES_EXTENSION_NAME, driver);
  ask(VK_NV_SHADER_SM_BUILTINS_EXTENSION_NAME, nvidia);
  ask(VK_AMD_SHADER_CORE_PROPERTIES_EXTENSION_NAME, amd);
  vk().GetPhysicalDeviceProperties2(adapter, &head);
  core = head.properties;
}

Features::Features(VkPhysicalDevice adapter) {
  const auto present = extensions_of(adapter);
  const auto ask = [&](const char* extension, auto& features) {
    if (!present.contains(extension)) return;
    extensions_.push_back(extension);
    chain(head_, features);
  };
  // A layered driver, such as MoltenVK, lacks some of Vulkan's graphics features, and must be told
  // that the application knows.
  constexpr const char* kPortabilitySubset = "VK_KHR_portability_subset";
  if (present.contains(kPortabilitySubset)) extensions_.push_back(kPortabilitySubset);
  required_extensions_ = extensions_.size();
  chain(head_, storage_);
  ask(VK_KHR_SHADER_FLOAT16_INT8_EXTENSION_NAME, float16_);
  ask(VK_KHR_VULKAN_MEMORY_MODEL_EXTENSION_NAME, memory_model_);
  ask(VK_EXT_SUBGROUP_SIZE_CONTROL_EXTENSION_NAME, size_control_);
  ask(VK_KHR_SHADER_INTEGER_DOT_PRODUCT_EXTENSION_NAME, dot_product_);
  ask(kMatrixExtension, matrices_);
  vk().GetPhysicalDeviceFeatures2(adapter, &head_);

  // Kernels guard their own accesses, and robust buffer access would slow them.
  head_.features = {.shaderFloat64 = head_.features.shaderFloat64};
  // Atomics use device scope, which the Vulkan memory model allows only with this feature.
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
  note("shader-int8", float16_.shaderInt8);
  note("integer-dot-product", dot_product_.shaderIntegerDotProduct);
  note("storage-16bit", storage_.storageBuffer16BitAccess);
  note("vulkan-memory-model", memory_model_.vulkanMemoryModel);
  note("subgroup-size-control",
       size_control_.subgroupSizeControl & size_control_.computeFullSubgroups);
  matrices_.checks_bounds = VK_FALSE;
  note("cooperative-matrix", matrices_.is_supported & memory_model_.vulkanMemoryModel);
}

void Features::enable(VkDeviceCreateInfo& info, bool optional) const {
  if (optional) info.pNext = &head_;
  info.enabledExtensionCount =
      static_cast<uint32_t>(optional ? extensions_.size() : required_extensions_);
  info.ppEnabledExtensionNames = extensions_.data();
}

}  // namespace weft::device::vulkan
