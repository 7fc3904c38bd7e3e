// The Vulkan loader, opened at run time so that a machine without it can still use the other
// devices.
#pragma once

#define VK_NO_PROTOTYPES
#include <vulkan/vulkan_core.h>

#include <memory>
#include <string>
#include <type_traits>
#include <vector>

#include "base/error.h"

// All of these functions are part of Vulkan 1.1.
#define WEFT_VULKAN_FUNCTIONS(X)            \
  X(AllocateCommandBuffers)                 \
  X(AllocateDescriptorSets)                 \
  X(AllocateMemory)                         \
  X(BeginCommandBuffer)                     \
  X(BindBufferMemory)                       \
  X(CmdBindDescriptorSets)                  \
  X(CmdBindPipeline)                        \
  X(CmdCopyBuffer)                          \
  X(CmdDispatch)                            \
  X(CmdFillBuffer)                          \
  X(CmdPipelineBarrier)                     \
  X(CmdResetQueryPool)                      \
  X(CmdWriteTimestamp)                      \
  X(CreateBuffer)                           \
  X(CreateCommandPool)                      \
  X(CreateComputePipelines)                 \
  X(CreateDescriptorPool)                   \
  X(CreateDescriptorSetLayout)              \
  X(CreateDevice)                           \
  X(CreateFence)                            \
  X(CreatePipelineCache)                    \
  X(CreatePipelineLayout)                   \
  X(CreateQueryPool)                        \
  X(CreateShaderModule)                     \
  X(DestroyBuffer)                          \
  X(DestroyCommandPool)                     \
  X(DestroyDescriptorPool)                  \
  X(DestroyDescriptorSetLayout)             \
  X(DestroyDevice)                          \
  X(DestroyFence)                           \
  X(DestroyPipeline)                        \
  X(DestroyPipelineCache)                   \
  X(DestroyPipelineLayout)                  \
  X(DestroyQueryPool)                       \
  X(DestroyShaderModule)                    \
  X(DeviceWaitIdle)                         \
  X(EndCommandBuffer)                       \
  X(EnumerateDeviceExtensionProperties)     \
  X(EnumeratePhysicalDevices)               \
  X(FreeCommandBuffers)                     \
  X(FreeMemory)                             \
  X(GetBufferMemoryRequirements)            \
  X(GetDeviceQueue)                         \
  X(GetFenceStatus)                         \
  X(GetPhysicalDeviceFeatures2)             \
  X(GetPhysicalDeviceMemoryProperties)      \
  X(GetPhysicalDeviceProperties)            \
  X(GetPhysicalDeviceProperties2)           \
  X(GetPhysicalDeviceQueueFamilyProperties) \
  X(GetPipelineCacheData)                   \
  X(GetQueryPoolResults)                    \
  X(MapMemory)                              \
  X(QueueSubmit)                            \
  X(ResetFences)                            \
  X(UpdateDescriptorSets)                   \
  X(WaitForFences)

namespace weft::device::vulkan {

constexpr const char* kNoDriver =
    "no Vulkan 1.1 driver was found; install the GPU's driver, or mesa-vulkan-drivers for a "
    "software one";

/// The process's instance, and the functions by their names without "vk".
struct Library {
  VkInstance instance = VK_NULL_HANDLE;
  /// Finds the functions of extensions.
  PFN_vkGetInstanceProcAddr find = nullptr;
  bool is_validated = false;
#define WEFT_DECLARE(name) PFN_vk##name name = nullptr;  // NOLINT(*-macro-parentheses)
  WEFT_VULKAN_FUNCTIONS(WEFT_DECLARE)                    // NOLINT(readability-identifier-naming)
#undef WEFT_DECLARE
};

/// Starts Vulkan on first use. Throws if the loader or every driver is missing.
///
/// `WEFT_VULKAN_VALIDATE=1` adds the validation layer, with its checks of synchronisation. Its
/// first message aborts the process.
const Library& vk();

/// An OutOfMemory or Device error that says `what` failed, and why.
Error to_error(VkResult result, std::string_view what);

template <typename... Args>
void check(VkResult result, fmt::format_string<Args...> what, Args&&... args) {
  if (result < 0) throw to_error(result, fmt::format(what, std::forward<Args>(args)...));
}

/// The results of a function whose last arguments are a count and an array.
template <typename T>
std::vector<T> enumerate(auto function, auto... arguments) {
  uint32_t count = 0;
  function(arguments..., &count, nullptr);
  std::vector<T> items(count);
  function(arguments..., &count, items.data());
  items.resize(count);
  return items;
}

template <auto Destroy>
struct Destroyer {
  VkDevice device = VK_NULL_HANDLE;
  void operator()(auto* object) const { (vk().*Destroy)(device, object, nullptr); }
};

template <typename Handle, auto Destroy>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Destroyer<Destroy>>;

using BufferHandle = Owned<VkBuffer, &Library::DestroyBuffer>;
using CommandPoolHandle = Owned<VkCommandPool, &Library::DestroyCommandPool>;
using DescriptorPoolHandle = Owned<VkDescriptorPool, &Library::DestroyDescriptorPool>;
using FenceHandle = Owned<VkFence, &Library::DestroyFence>;
using MemoryHandle = Owned<VkDeviceMemory, &Library::FreeMemory>;
using PipelineCacheHandle = Owned<VkPipelineCache, &Library::DestroyPipelineCache>;
using PipelineHandle = Owned<VkPipeline, &Library::DestroyPipeline>;
using PipelineLayoutHandle = Owned<VkPipelineLayout, &Library::DestroyPipelineLayout>;
using QueryPoolHandle = Owned<VkQueryPool, &Library::DestroyQueryPool>;
using SetLayoutHandle = Owned<VkDescriptorSetLayout, &Library::DestroyDescriptorSetLayout>;
using ShaderHandle = Owned<VkShaderModule, &Library::DestroyShaderModule>;

/// Calls one of the `vkCreate` functions. If that fails, the error begins with `failure`.
template <typename Handle>
Handle create(auto function, VkDevice device, const auto& info, std::string_view failure) {
  typename Handle::pointer object = VK_NULL_HANDLE;
  check(function(device, &info, nullptr, &object), "{}", failure);
  return Handle(object, {device});
}

}  // namespace weft::device::vulkan
