#include "runtime/device/drivers.h"

#include <algorithm>
#include <array>
#include <cstdarg>
#include <cstdlib>

#include "base/os/platform.h"
#include "base/os/shared_library.h"
#include "base/parallel.h"

namespace weft::device {
namespace {

constexpr uint32_t kAmd = 0x1002;
constexpr uint32_t kIntel = 0x8086;
/// Mesa's software driver silently ends a shader's loops after this many steps.
constexpr int64_t kMesaLoopSteps = 65535;

struct Family {
  std::array<std::string_view, 4> keywords;  // Lower case. Sought in the adapter's name.
  uint32_t vendor_id = 0;
  std::string_view vendor;
  AdapterTraits traits;
};

constexpr AdapterTraits nvidia(DeviceKind kind) {
  return {.kind = kind,
          .compute_units = 128,
          .min_subgroup_size = 32,
          .max_subgroup_size = 32,
          .shared_memory_bytes = INT_MAX,
          .has_many_registers = true,
          .infinities = Infinities::Kept};
}

/// The first family that matches an adapter counts.
constexpr Family kFamilies[] = {
    {.keywords = {"llvmpipe", "mesa software"},
     .traits = {.kind = DeviceKind::Software, .max_loop_steps = kMesaLoopSteps}},
    // SwiftShader takes seconds to compile each kernel that has tiles in shared memory.
    {.keywords = {"swiftshader"},
     .traits = {.kind = DeviceKind::Software, .has_fast_shared_memory = false}},
    {.keywords = {"softpipe", "basic render", "software"},
     .traits = {.kind = DeviceKind::Software}},
    {.keywords = {"tegra"}, .traits = nvidia(DeviceKind::Integrated)},
    {{"nvidia", "geforce", "quadro", "tesla"}, 0x10de, "nvidia", nvidia(DeviceKind::Discrete)},
    // A compute unit of AMD's has 64 KB of shared memory, and a subslice of Intel's 64 or 128, so
    // the default leaves room for two workgroups or more.
    {{"radeon rx", "radeon pro"},
     kAmd,
     "amd",
     {.kind = DeviceKind::Discrete, .min_subgroup_size = 32, .max_subgroup_size = 64}},
    {.keywords = {"arc(tm) a", "arc(tm) b"},
     .traits = {.kind = DeviceKind::Discrete, .min_subgroup_size = 8, .max_subgroup_size = 32}},
    {{"intel"},
     kIntel,
     "intel",
     {.least_gflops = 100, .min_subgroup_size = 8, .max_subgroup_size = 32}},
    {{"apple"},
     0x106b,
     "apple",
     {.least_gflops = 250, .min_subgroup_size = 32, .max_subgroup_size = 32}},
    // Adreno has 32 KB for a whole core. Mali has none, and keeps workgroup memory in a cache
    // of 16. On both, a larger workgroup leaves its threads fewer registers.
    {{"adreno"},
     0x5143,
     "qualcomm",
     {.max_workgroup_threads = 256, .shared_memory_bytes = 16 << 10}},
    {{"mali", "immortalis"},
     0x13b5,
     "arm",
     {.max_subgroup_size = 16, .max_workgroup_threads = 256, .shared_memory_bytes = 16 << 10}},
};

/// What the slowest GPU that fits the description does in a fifth of the watchdog's two seconds.
int64_t watchdog_budget(const AdapterTraits& traits, int compute_units) {
  constexpr int kLeastGflopsOfACore = 50;
  constexpr int kLeastGflopsOfACard = 250;
  if (traits.kind == DeviceKind::Software) return INT64_MAX;
  int64_t gflops = traits.kind == DeviceKind::Discrete ? kLeastGflopsOfACard : traits.least_gflops;
  if (compute_units > 0) gflops = int64_t{kLeastGflopsOfACore} * compute_units;
  return gflops * 400'000'000;
}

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
  // A software adapter that gives no known name, as in Firefox, may be Mesa's.
  if (traits.kind == DeviceKind::Software && family == std::end(kFamilies)) {
    traits.max_loop_steps = kMesaLoopSteps;
  }
  if (adapter.may_be_metal) {
    // Metal lowers the limit on threads for a pipeline that takes many registers, and then skips
    // its dispatches in silence. Its 31 buffers include the uniforms, and wgpu's or MoltenVK's own.
    traits.max_workgroup_threads = 256;
    traits.max_storage_buffers = 26;
    traits.infinities = Infinities::AssumedAbsent;
  }
  return traits;
}

Target with_traits(Target limits, const AdapterTraits& traits, int compute_units) {
  limits.max_submitted_work = watchdog_budget(traits, compute_units);
  limits.max_workgroup_threads =
      std::min(limits.max_workgroup_threads, traits.max_workgroup_threads);
  limits.shared_memory_bytes = std::min(limits.shared_memory_limit, traits.shared_memory_bytes);
  limits.has_fast_shared_memory = traits.has_fast_shared_memory;
  limits.has_many_registers = traits.has_many_registers || traits.kind == DeviceKind::Software;
  // Where registers are few, each thread of a larger workgroup would get only 64.
  if (!limits.has_many_registers) {
    limits.max_workgroup_threads = std::min(limits.max_workgroup_threads, 512);
  }
  limits.max_storage_buffers = std::min(limits.max_storage_buffers, traits.max_storage_buffers);
  limits.max_loop_steps = traits.max_loop_steps;
  limits.infinities = traits.infinities;
  limits.compute_units = compute_units > 0 ? compute_units : traits.compute_units;
  return limits;
}

bool has_fast_matrices(const Generation& gpu) {
  // AMD's own drivers offer them on every GPU. They came with RDNA 3, as that dot product did.
  if (gpu.vendor_id == kAmd) return gpu.is_radv || gpu.has_mixed_byte_dot;
  // Intel's are slower than plain arithmetic before Xe2, the first without subgroups of eight.
  return gpu.vendor_id != kIntel || gpu.min_subgroup_size >= 16;
}

bool is_tested(const DeviceInfo& device) {
  constexpr std::pair<std::string_view, std::string_view> kTested[] = {{"NVIDIA H100", " 580."},
                                                                       {"NVIDIA H200", " 580."},
                                                                       {"llvmpipe", "Mesa 22."},
                                                                       {"llvmpipe", "Mesa 26."}};
  return std::ranges::any_of(kTested, [&](const auto& tested) {
    return device.name.starts_with(tested.first) &&
           device.driver.find(tested.second) != std::string::npos;
  });
}

Target webgpu_target(const std::function<int64_t(const char*)>& limit,
                     const AdapterTraits& traits) {
  const auto count = [&](const char* name) {
    return static_cast<int>(std::min<int64_t>(limit(name), INT_MAX));
  };
  const int64_t buffer_bytes = limit("maxBufferSize");
  const Target limits{
      .max_workgroup_threads =
          std::min(count("maxComputeInvocationsPerWorkgroup"), count("maxComputeWorkgroupSizeX")),
      .max_workgroups_per_axis = count("maxComputeWorkgroupsPerDimension"),
      .shared_memory_limit = count("maxComputeWorkgroupStorageSize"),
      // One binding is left for the uniforms.
      .max_storage_buffers =
          std::min(count("maxStorageBuffersPerShaderStage"), count("maxBindingsPerBindGroup") - 1),
      .max_binding_bytes = std::min(limit("maxStorageBufferBindingSize"), buffer_bytes) / 256 * 256,
      .max_buffer_bytes = buffer_bytes / 256 * 256,
      .binding_alignment = std::max(count("minStorageBufferOffsetAlignment"),
                                    count("minUniformBufferOffsetAlignment")),
  };
  return with_traits(limits, traits);
}

void silence_device_select_layer() {
  if (kSystem != System::Linux) return;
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
