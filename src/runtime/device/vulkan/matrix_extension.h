// Declarations from VK_KHR_cooperative_matrix. A distribution's headers may predate the extension,
// and a build against them must still use tensor cores.
#pragma once

#include "runtime/device/vulkan/library.h"

namespace weft::device::vulkan {

constexpr const char* kMatrixExtension = "VK_KHR_cooperative_matrix";

/// VkPhysicalDeviceCooperativeMatrixFeaturesKHR, with the names that `chain` expects.
struct MatrixFeatures {
  VkStructureType sType = static_cast<VkStructureType>(1000506000);  // NOLINT(*-naming)
  void* pNext = nullptr;                                             // NOLINT(*-naming)
  VkBool32 is_supported = VK_FALSE;
  VkBool32 checks_bounds = VK_FALSE;
};

/// VkCooperativeMatrixPropertiesKHR. Its enumerations have the values of NVIDIA's older extension.
struct MatrixKind {
  VkStructureType type = static_cast<VkStructureType>(1000506001);
  void* next = nullptr;
  uint32_t rows, columns, depth;
  VkComponentTypeNV left, right, addend, result;
  VkBool32 saturates;
  VkScopeNV scope;
};

inline std::vector<MatrixKind> matrix_kinds_of(VkPhysicalDevice adapter) {
  const auto list =
      reinterpret_cast<VkResult(VKAPI_PTR*)(VkPhysicalDevice, uint32_t*, MatrixKind*)>(
          vk().find(vk().instance, "vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR"));
  return list != nullptr ? enumerate<MatrixKind>(list, adapter) : std::vector<MatrixKind>{};
}

}  // namespace weft::device::vulkan
