#include "runtime/device/webgpu/adapter.h"

#include <algorithm>

#include "base/os/platform.h"
#include "runtime/device/adapters.h"
#include "runtime/device/drivers.h"
#include "runtime/device/webgpu/backend.h"

namespace weft::device::webgpu {
namespace {

struct Feature {
  int id;  // A WGPUFeatureName or a WGPUNativeFeature.
  const char* name;
  bool requested = true;
};

// The features that matter to compute shaders.
constexpr Feature kFeatures[] = {
    {WGPUFeatureName_ShaderF16, "shader-f16"},
    {WGPUFeatureName_TimestampQuery, "timestamp-query"},
    {WGPUNativeFeature_Subgroup, "subgroups"},
    {WGPUNativeFeature_ShaderInt64, "shader-int64"},
    {WGPUNativeFeature_ShaderF64, "shader-f64"},
    // wgpu calls this one experimental, and opens no device that asks for it.
    {WGPUNativeFeature_CooperativeMatrix, "cooperative-matrix", false},
};

struct Adapter {
  WGPUAdapter handle;
  uint32_t vendor;
  WGPULimits limits;
};

bool has(WGPUAdapter adapter, const Feature& feature) {
  return wgpu().AdapterHasFeature(adapter, static_cast<WGPUFeatureName>(feature.id)) != 0;
}

DeviceKind kind_of(WGPUAdapterType type) {
  if (type == WGPUAdapterType_DiscreteGPU) return DeviceKind::Discrete;
  return type == WGPUAdapterType_CPU ? DeviceKind::Software : DeviceKind::Integrated;
}

std::string_view api_of(WGPUBackendType type) {
  if (type == WGPUBackendType_Metal) return "Metal";
  return type == WGPUBackendType_D3D12 ? "Direct3D 12" : "Vulkan";
}

std::map<std::string, int64_t> describe(const WGPULimits& limits) {
  const auto bounded = [](uint64_t limit) {
    return static_cast<int64_t>(std::min<uint64_t>(limit, INT64_MAX));
  };
  return {
      {"maxBufferSize", bounded(limits.maxBufferSize)},
      {"maxComputeInvocationsPerWorkgroup", limits.maxComputeInvocationsPerWorkgroup},
      {"maxComputeWorkgroupSizeX", limits.maxComputeWorkgroupSizeX},
      {"maxComputeWorkgroupSizeY", limits.maxComputeWorkgroupSizeY},
      {"maxComputeWorkgroupSizeZ", limits.maxComputeWorkgroupSizeZ},
      {"maxComputeWorkgroupStorageSize", limits.maxComputeWorkgroupStorageSize},
      {"maxComputeWorkgroupsPerDimension", limits.maxComputeWorkgroupsPerDimension},
      {"maxStorageBufferBindingSize", bounded(limits.maxStorageBufferBindingSize)},
      {"maxStorageBuffersPerShaderStage", limits.maxStorageBuffersPerShaderStage},
      {"maxUniformBufferBindingSize", bounded(limits.maxUniformBufferBindingSize)},
      {"minStorageBufferOffsetAlignment", limits.minStorageBufferOffsetAlignment},
      {"minUniformBufferOffsetAlignment", limits.minUniformBufferOffsetAlignment},
  };
}

WGPUInstance make_instance() {
  silence_device_select_layer();
  WGPUInstanceExtras extras{};
  extras.chain.sType = static_cast<WGPUSType>(WGPUSType_InstanceExtras);
  extras.backends = WGPUInstanceBackend_Primary;     // Probing OpenGL is slow and noisy.
  extras.flags = WGPUInstanceFlag_DiscardHalLabels;  // No validation layers and no debug names.
  const WGPUInstanceDescriptor descriptor{.nextInChain = &extras.chain};
  WGPUInstance instance = wgpu().CreateInstance(&descriptor);
  if (instance == nullptr) fail(ErrorKind::Device, "wgpu-native could not start");
  return instance;
}

void add_adapter(AdapterList<Adapter>& list, WGPUAdapter handle) {
  WGPUAdapterInfo native{};
  WGPULimits limits{};
  wgpu().AdapterGetInfo(handle, &native);
  wgpu().AdapterGetLimits(handle, &limits);
  DeviceInfo info{
      .backend = "webgpu",
      .adapter = static_cast<int>(list.adapters.size()),
      .name = to_line(native.device),
      .kind = kind_of(native.adapterType),
      .driver = fmt::format("{}, {} {}", api_of(native.backendType), to_line(native.vendor),
                            to_line(native.description)),
      .limits = describe(limits),
  };
  for (const Feature& feature : kFeatures) {
    if (has(handle, feature)) info.features.emplace_back(feature.name);
  }
  list.adapters.push_back({handle, native.vendorID, limits});
  list.infos.push_back(std::move(info));
  wgpu().AdapterInfoFreeMembers(native);
}

void find_adapters(AdapterList<Adapter>& list) {
  static WGPUInstance instance = make_instance();  // Never released.
  const WGPUInstanceEnumerateAdapterOptions options{.backends = WGPUInstanceBackend_Primary};
  std::vector<WGPUAdapter> handles(wgpu().InstanceEnumerateAdapters(instance, &options, nullptr));
  if (handles.empty()) {
    fail(
        ErrorKind::Device, "{}",
        kSystem != System::Linux
            ? "no adapter was found; install the GPU's driver"
            : "no Vulkan adapter was found; install the GPU's driver, or mesa-vulkan-drivers for a "
              "software one");
  }
  wgpu().InstanceEnumerateAdapters(instance, &options, handles.data());
  for (WGPUAdapter handle : handles) add_adapter(list, handle);
}

const AdapterList<Adapter>& installed() {
  static const auto* const list = new AdapterList<Adapter>(find_adapters);
  return *list;
}

// If a call fails on a lost device, wgpu-native calls only this, and then returns a bad object.
void note_loss(const WGPUDevice* device, WGPUDeviceLostReason, WGPUStringView message, void* loss,
               void*) {
  const std::string cause = "the device was lost: " + to_line(message);
  static_cast<Loss*>(loss)->set(cause);
  note_error(device, WGPUErrorType_Unknown, to_view(cause), nullptr, nullptr);
}

// Until the device is next polled, a loss may also show as nothing but an error's text.
void note_error_or_loss(const WGPUDevice* device, WGPUErrorType type, WGPUStringView message,
                        void* loss, void*) {
  if (to_line(message).find("device is lost") != std::string::npos) {
    return note_loss(device, WGPUDeviceLostReason_Unknown, message, loss, nullptr);
  }
  note_error(device, type, message, nullptr, nullptr);
}

// wgpu-native answers before the request returns.
DeviceHandle request_device(WGPUAdapter adapter, const WGPUDeviceDescriptor& descriptor,
                            std::string_view name) {
  DeviceHandle device;
  std::string reason;
  const auto on_answer = [](WGPURequestDeviceStatus, WGPUDevice made, WGPUStringView message,
                            void* device, void* reason) {
    static_cast<DeviceHandle*>(device)->reset(made);
    *static_cast<std::string*>(reason) = to_line(message);
  };
  wgpu().AdapterRequestDevice(adapter, &descriptor,
                              {.mode = WGPUCallbackMode_AllowSpontaneous,
                               .callback = on_answer,
                               .userdata1 = &device,
                               .userdata2 = &reason});
  if (!device) fail(ErrorKind::Device, "cannot open {}: {}", name, reason);
  return device;
}

}  // namespace

std::vector<DeviceInfo> list_adapters() { return installed().infos; }

const std::string& unavailable_reason() { return installed().unavailable_reason; }

void Loss::set(std::string_view cause) {
  std::call_once(once_, [&] {
    error_.emplace(ErrorKind::Device, fmt::format("{}; open the device again", cause));
    is_set_ = true;
  });
}

Context::~Context() {
  queue.reset();
  device.reset();
  take_error();  // Closing counts as a loss, which is not for this thread's next device to find.
}

Context::Context(const DeviceOptions& options) {
  const size_t index = installed().choose("WebGPU", options);
  const Adapter& adapter = installed().adapters[index];
  info = installed().infos[index];

  info.features.clear();
  std::vector<WGPUFeatureName> features;
  for (const Feature& feature : kFeatures) {
    if (!options.full_limits || !feature.requested || !has(adapter.handle, feature)) continue;
    features.push_back(static_cast<WGPUFeatureName>(feature.id));
    info.features.emplace_back(feature.name);
    has_timestamps |= feature.id == WGPUFeatureName_TimestampQuery;
  }

  const WGPUDeviceDescriptor descriptor{
      .requiredFeatureCount = features.size(),
      .requiredFeatures = features.data(),
      .requiredLimits = options.full_limits ? &adapter.limits : nullptr,
      .deviceLostCallbackInfo = {.mode = WGPUCallbackMode_AllowSpontaneous,
                                 .callback = note_loss,
                                 .userdata1 = &loss},
      .uncapturedErrorCallbackInfo = {.callback = note_error_or_loss, .userdata1 = &loss},
  };
  device = request_device(adapter.handle, descriptor, info.name);
  queue.reset(wgpu().DeviceGetQueue(device.get()));

  WGPULimits limits{};
  wgpu().DeviceGetLimits(device.get(), &limits);
  info.limits = describe(limits);
  const AdapterTraits traits = traits_of({.name = info.name,
                                          .kind = info.kind,
                                          .vendor_id = adapter.vendor,
                                          .may_be_metal = kSystem == System::MacOs});
  // Users are not shown this limit, as a device has less of it than its adapter claims.
  std::map<std::string, int64_t> all = info.limits;
  all["maxBindingsPerBindGroup"] = limits.maxBindingsPerBindGroup;
  target = webgpu_target([&](const char* name) { return all.at(name); }, traits);
  target.has_byte_dot = options.full_limits;
  if (std::ranges::count(info.features, "subgroups") > 0) {
    target.subgroup_size = traits.min_subgroup_size;
    target.max_subgroup_size = traits.max_subgroup_size;
  }
}

}  // namespace weft::device::webgpu
