#include "runtime/device/vulkan/adapter.h"

#include <algorithm>
#include <climits>
#include <optional>

#include "base/os/platform.h"
#include "runtime/device/adapters.h"
#include "runtime/device/drivers.h"
#include "runtime/device/vulkan/backend.h"

namespace weft::device::vulkan {
namespace {

DeviceKind kind_of(VkPhysicalDeviceType type) {
  if (type == VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU) return DeviceKind::Discrete;
  return type == VK_PHYSICAL_DEVICE_TYPE_CPU ? DeviceKind::Software : DeviceKind::Integrated;
}

/// Zero if the driver does not report the count.
int reported_compute_units(const Properties& properties) {
  const auto& amd = properties.amd;
  return static_cast<int>(std::max(
      properties.nvidia.shaderSMCount,
      amd.shaderEngineCount * amd.shaderArraysPerEngineCount * amd.computeUnitsPerShaderArray));
}

Target target_of(const Properties& properties) {
  const VkPhysicalDeviceLimits& limits = properties.core.limits;
  const auto to_int = [](uint64_t limit) {
    return static_cast<int>(std::min<uint64_t>(limit, INT_MAX));
  };
  const auto to_bytes = [](uint64_t limit) {
    return static_cast<int64_t>(std::min<uint64_t>(limit, INT64_MAX) / 256 * 256);
  };
  uint64_t buffer_bytes = properties.allocations.maxMemoryAllocationSize;
  if (const uint64_t most = properties.buffers.maxBufferSize; most > 0) {
    buffer_bytes = std::min(buffer_bytes, most);
  }
  // Some drivers compute offsets within a binding as signed integers.
  const auto binding_bytes =
      std::min<uint64_t>({limits.maxStorageBufferRange, buffer_bytes, INT32_MAX});
  constexpr uint64_t kVectorBytes = 16;
  const Target target{
      .language = Language::SpirV,
      .max_workgroup_threads = to_int(
          std::min(limits.maxComputeWorkGroupInvocations, limits.maxComputeWorkGroupSize[0])),
      .max_workgroups_per_axis = to_int(std::ranges::min(limits.maxComputeWorkGroupCount)),
      .shared_memory_limit = to_int(limits.maxComputeSharedMemorySize),
      // One resource is left for the uniforms.
      .max_storage_buffers = to_int(
          std::min({limits.maxPerStageDescriptorStorageBuffers,
                    limits.maxDescriptorSetStorageBuffers, limits.maxPerStageResources - 1})),
      .max_binding_bytes = to_bytes(binding_bytes),
      .max_buffer_bytes = to_bytes(buffer_bytes),
      .binding_alignment =
          to_int(std::max<uint64_t>({limits.minStorageBufferOffsetAlignment,
                                     limits.minUniformBufferOffsetAlignment, kVectorBytes})),
  };
  const AdapterTraits traits = traits_of({.name = properties.core.deviceName,
                                          .kind = kind_of(properties.core.deviceType),
                                          .vendor_id = properties.core.vendorID,
                                          .may_be_metal = kSystem == System::MacOs});
  return with_traits(target, traits, reported_compute_units(properties));
}

/// WebGPU's default limits, lowered where the adapter's are smaller.
Target with_default_limits(const Target& full) {
  Target target{.language = full.language,
                .max_submitted_work = full.max_submitted_work,
                .has_fast_shared_memory = full.has_fast_shared_memory,
                .has_many_registers = full.has_many_registers,
                .max_loop_steps = full.max_loop_steps,
                .infinities = full.infinities == Infinities::Kept ? Infinities::Kept
                                                                  : Infinities::AssumedAbsent,
                .compute_units = full.compute_units};
  for (int Target::* limit : {&Target::max_workgroup_threads, &Target::max_storage_buffers}) {
    target.*limit = std::min(target.*limit, full.*limit);
  }
  return target;
}

std::map<std::string, int64_t> describe(const Target& target) {
  return {
      {"maxBufferSize", target.max_buffer_bytes},
      {"maxComputeInvocationsPerWorkgroup", target.max_workgroup_threads},
      {"maxComputeWorkgroupStorageSize", target.shared_memory_limit},
      {"maxComputeWorkgroupsPerDimension", target.max_workgroups_per_axis},
      {"maxStorageBufferBindingSize", target.max_binding_bytes},
      {"maxStorageBuffersPerShaderStage", target.max_storage_buffers},
      {"minStorageBufferOffsetAlignment", target.binding_alignment},
  };
}

std::string describe_driver(const Properties& properties) {
  const uint32_t version = properties.core.apiVersion;
  std::string text =
      fmt::format("Vulkan {}.{}", VK_API_VERSION_MAJOR(version), VK_API_VERSION_MINOR(version));
  if (properties.driver.driverName[0] == '\0') return text;
  return fmt::format("{}, {} {}", text, properties.driver.driverName, properties.driver.driverInfo);
}

/// Empty if Weft cannot use the physical device.
std::optional<Adapter> inspect(VkPhysicalDevice handle, int index) {
  VkPhysicalDeviceProperties core;
  vk().GetPhysicalDeviceProperties(handle, &core);
  const auto families =
      enumerate<VkQueueFamilyProperties>(vk().GetPhysicalDeviceQueueFamilyProperties, handle);
  const auto family = std::ranges::find_if(families, [](const VkQueueFamilyProperties& family) {
    return (family.queueFlags & VK_QUEUE_COMPUTE_BIT) != 0;
  });
  if (core.apiVersion < VK_API_VERSION_1_1 || family == families.end()) return std::nullopt;

  const Properties properties(handle);
  const Target target = target_of(properties);
  Adapter adapter{
      .handle = handle,
      .info = {.backend = "vulkan",
               .adapter = index,
               .name = core.deviceName,
               .kind = kind_of(core.deviceType),
               .driver = describe_driver(properties),
               .limits = describe(target),
               .features = Features(handle).names()},
      .target = target,
      .properties = core,
      .queue_family = static_cast<uint32_t>(family - families.begin()),
      .timestamp_bits = family->timestampValidBits,
      .has_unified_memory = core.deviceType == VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU ||
                            core.deviceType == VK_PHYSICAL_DEVICE_TYPE_CPU,
  };
  find_arithmetic(adapter, properties);
  if (adapter.timestamp_bits > 0) adapter.info.features.emplace_back("timestamp-query");
  if (adapter.has_unified_memory) adapter.info.features.emplace_back("unified-memory");
  return adapter;
}

void find_adapters(AdapterList<Adapter>& list) {
  for (VkPhysicalDevice handle :
       enumerate<VkPhysicalDevice>(vk().EnumeratePhysicalDevices, vk().instance)) {
    if (const auto adapter = inspect(handle, static_cast<int>(list.adapters.size()))) {
      list.adapters.push_back(*adapter);
      list.infos.push_back(adapter->info);
    }
  }
  if (list.adapters.empty()) list.unavailable_reason = kNoDriver;
}

const AdapterList<Adapter>& installed() {
  static const auto* const list = new AdapterList<Adapter>(find_adapters);
  return *list;
}

Adapter adapter_for(const DeviceOptions& options) {
  Adapter adapter = installed().adapters[installed().choose("Vulkan", options)];
  if (!options.full_limits) {
    adapter.target = with_default_limits(adapter.target);
    adapter.info.limits = describe(adapter.target);
    adapter.info.features.clear();
    adapter.timestamp_bits = 0;
    adapter.has_unified_memory = false;
  }
  return adapter;
}

}  // namespace

std::vector<DeviceInfo> list_adapters() { return installed().infos; }

const std::string& unavailable_reason() { return installed().unavailable_reason; }

Context::Context(const DeviceOptions& options) : adapter(adapter_for(options)) {
  const float priority = 1;
  const VkDeviceQueueCreateInfo queues{.sType = VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO,
                                       .queueFamilyIndex = adapter.queue_family,
                                       .queueCount = 1,
                                       .pQueuePriorities = &priority};
  VkDeviceCreateInfo info{.sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
                          .queueCreateInfoCount = 1,
                          .pQueueCreateInfos = &queues};
  const Features features(adapter.handle);
  features.enable(info, options.full_limits);
  check(vk().CreateDevice(adapter.handle, &info, nullptr, &device), "cannot open {}",
        adapter.info.name);
  vk().GetDeviceQueue(device, adapter.queue_family, 0, &queue);
}

Context::~Context() { vk().DestroyDevice(device, nullptr); }

}  // namespace weft::device::vulkan
