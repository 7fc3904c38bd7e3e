#include "runtime/device/drivers.h"

#include <algorithm>
#include <array>
#include <climits>
#include <cstdarg>
#include <cstdlib>

#include "base/os/platform.h"
#include "base/os/shared_library.h"
#include "base/parallel.h"

namespace weft::device {
namespace {

struct Family {
  std::array<std::string_view, 4> keywords;  // Lower case. Sought in the adapter's name.
  uint32_t vendor_id = 0;
  std::string_view vendor;
  AdapterTraits traits;
};

/// The first family that matches an adapter counts.
constexpr Family kFamilies[] = {
    // Mesa's software driver silently ends a shader's loops after this many steps.
    {.keywords = {"llvmpipe", "mesa software"},
     .traits = {.kind = DeviceKind::Software, .max_loop_steps = 65535}},
    // SwiftShader takes seconds to compile each kernel that has tiles in shared memory.
    {.keywords = {"swiftshader"},
     .traits = {.kind = DeviceKind::Software, .has_fast_shared_memory = false}},
    {.keywords = {"softpipe", "basic render", "software"},
     .traits = {.kind = DeviceKind::Software}},
    {.keywords = {"tegra"},
     .traits = {.compute_units = 128, .min_subgroup_size = 32, .max_subgroup_size = 32}},
    {.keywords = {"nvidia", "geforce", "quadro", "tesla"},
     .vendor_id = 0x10de,
     .vendor = "nvidia",
     .traits = {.kind = DeviceKind::Discrete,
                .compute_units = 128,
                .min_subgroup_size = 32,
                .max_subgroup_size = 32}},
    {.keywords = {"radeon rx", "radeon pro"},
     .vendor_id = 0x1002,
     .vendor = "amd",
     .traits = {.kind = DeviceKind::Discrete, .min_subgroup_size = 32, .max_subgroup_size = 64}},
    {.keywords = {"arc(tm) a"}, .traits = {.kind = DeviceKind::Discrete}},
};

bool matches(const Family& family, const AdapterIdentity& adapter) {
  const auto is_in_name = [&](std::string_view keyword) {
    const auto lower = [](unsigned char letter) { return std::tolower(letter); };
    return !std::ranges::search(adapter.name, keyword, {}, lower).empty();
  };
  return std::ranges::any_of(family.keywords, is_in_name) ||
         (adapter.vendor_id != 0 && adapter.vendor_id == family.vendor_id) ||
         (!adapter.vendor.empty() && adapter.vendor == family.vendor);
}

}  // namespace

AdapterTraits traits_of(const AdapterIdentity& adapter) {
  const Family* family =
      std::ranges::find_if(kFamilies, [&](const Family& each) { return matches(each, adapter); });
  AdapterTraits traits = family != std::end(kFamilies) ? family->traits : AdapterTraits{};
  traits.kind = adapter.kind.value_or(traits.kind);
  if (traits.kind == DeviceKind::Integrated) traits.compute_units = 16;
  if (traits.kind == DeviceKind::Software) traits.compute_units = kIsBrowser ? 4 : host_threads();
  return traits;
}

Target webgpu_target(const std::function<int64_t(const char*)>& limit,
                     const AdapterTraits& traits) {
  const auto count = [&](const char* name) {
    return static_cast<int>(std::min<int64_t>(limit(name), INT_MAX));
  };
  const int64_t buffer_bytes = limit("maxBufferSize");
  return {
      .max_workgroup_threads =
          std::min(count("maxComputeInvocationsPerWorkgroup"), count("maxComputeWorkgroupSizeX")),
      .max_workgroups_per_axis = count("maxComputeWorkgroupsPerDimension"),
      .shared_memory_bytes = count("maxComputeWorkgroupStorageSize"),
      .has_fast_shared_memory = traits.has_fast_shared_memory,
      // One binding is left for the uniforms.
      .max_storage_buffers =
          std::min(count("maxStorageBuffersPerShaderStage"), count("maxBindingsPerBindGroup") - 1),
      .max_binding_bytes = std::min(limit("maxStorageBufferBindingSize"), buffer_bytes) / 256 * 256,
      .max_buffer_bytes = buffer_bytes / 256 * 256,
      .binding_alignment = std::max(count("minStorageBufferOffsetAlignment"),
                                    count("minUniformBufferOffsetAlignment")),
      .max_loop_steps = traits.max_loop_steps,
      .compute_units = traits.compute_units,
  };
}

void silence_device_select_layer() {
  for (const char* variable : {"XDG_RUNTIME_DIR", "WAYLAND_DISPLAY", "WAYLAND_SOCKET"}) {
    if (std::getenv(variable) != nullptr) return;
  }
  using Logger = void (*)(const char*, va_list);
  const SharedLibrary wayland("libwayland-client.so.0");
  if (const auto set_logger = wayland.find<void (*)(Logger)>("wl_log_set_handler_client")) {
    set_logger([](const char*, va_list) {});
  }
}

}  // namespace weft::device
