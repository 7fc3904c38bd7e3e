// The library's entry points, and the OrtEpFactory, which lists Weft's devices and makes a Provider
// for each session.
#include "engine/native/open.h"
#include "provider/allocator.h"
#include "provider/options.h"
#include "provider/provider.h"

namespace weft::provider {
namespace {

constexpr const char* kVendor = "Weft";

class Factory : public OrtEpFactory {
 public:
  explicit Factory(const OrtLogger* logger)
      : OrtEpFactory{ORT_API_VERSION},
        logger_(logger),
        memory_info_(
            get<OrtMemoryInfo*>(api().CreateMemoryInfo_V2, kVendor, OrtMemoryInfoDeviceType_GPU,
                                kVendorId, /*device_id=*/0, OrtDeviceMemoryType_DEFAULT,
                                /*alignment=*/size_t{0}, OrtDeviceAllocator),
            api().ReleaseMemoryInfo) {
    GetName = [](const OrtEpFactory*) noexcept { return kProviderName; };
    GetVendor = [](const OrtEpFactory*) noexcept { return kVendor; };
    GetVendorId = [](const OrtEpFactory*) noexcept { return kVendorId; };
    GetVersion = [](const OrtEpFactory*) noexcept { return WEFT_VERSION; };
    IsStreamAware = [](const OrtEpFactory*) noexcept { return false; };
    GetSupportedDevices = [](OrtEpFactory* base, const OrtHardwareDevice* const*, size_t,
                             OrtEpDevice** results, size_t most, size_t* count) noexcept {
      return guarded([&] { *count = of(base).list_devices({results, most}); });
    };
    CreateEp = [](OrtEpFactory* base, const OrtHardwareDevice* const*,
                  const OrtKeyValuePairs* const* metadata, size_t, const OrtSessionOptions* session,
                  const OrtLogger* logger, OrtEp** result) noexcept {
      return guarded([&] {
        const Options options = read_options(session, metadata[0]);
        *result = std::make_unique<Provider>(of(base).open(options), options.precision,
                                             of(base).memory_, logger)
                      .release();
      });
    };
    ReleaseEp = [](OrtEpFactory*, OrtEp* ep) noexcept { delete static_cast<Provider*>(ep); };
    CreateAllocator = [](OrtEpFactory* base, const OrtMemoryInfo* info, const OrtKeyValuePairs*,
                         OrtAllocator** result) noexcept {
      return guarded([&] {
        *result = info == nullptr
                      ? nullptr
                      : std::make_unique<Allocator>(of(base).memory_, info, nullptr).release();
      });
    };
    ReleaseAllocator = [](OrtEpFactory*, OrtAllocator* allocator) noexcept {
      delete static_cast<Allocator*>(allocator);
    };
    CreateDataTransfer = [](OrtEpFactory* base, OrtDataTransferImpl** result) noexcept {
      return guarded([&] { *result = std::make_unique<DataTransfer>(of(base).memory_).release(); });
    };
  }

  static Factory& of(OrtEpFactory* base) { return *static_cast<Factory*>(base); }

 private:
  using Metadata = std::vector<std::pair<const char*, std::string>>;

  /// `auto` comes first, since a session that only names the provider gets the first.
  size_t list_devices(std::span<OrtEpDevice*> results) {
    const std::vector<DeviceInfo> devices = engine::list(engine::Listing::GlIfNeeded);
    std::vector<Owned<OrtEpDevice>> listed;
    listed.push_back(
        describe(std::ranges::any_of(devices, &DeviceInfo::is_hardware), {{"device", "auto"}}));
    for (const DeviceInfo& device : devices) {
      listed.push_back(describe(device.is_hardware(), {{"device", device.backend},
                                                       {"adapter", std::to_string(device.adapter)},
                                                       {"name", device.name},
                                                       {"kind", std::string(name_of(device.kind))},
                                                       {"driver", device.driver}}));
    }
    const size_t count = std::min(listed.size(), results.size());
    for (size_t i = 0; i < count; ++i) results[i] = listed[i].release();
    return count;
  }

  /// Weft finds its own hardware, as ONNX Runtime's list says nothing of drivers.
  Owned<OrtEpDevice> describe(bool is_gpu, const Metadata& entries) {
    OrtKeyValuePairs* pairs = nullptr;
    api().CreateKeyValuePairs(&pairs);
    const Owned<OrtKeyValuePairs> metadata(pairs, api().ReleaseKeyValuePairs);
    for (const auto& [key, value] : entries) api().AddKeyValuePair(pairs, key, value.c_str());
    hardware_.emplace_back(
        get<OrtHardwareDevice*>(ep_api().CreateHardwareDevice,
                                is_gpu ? OrtHardwareDeviceType_GPU : OrtHardwareDeviceType_CPU,
                                kVendorId, static_cast<uint32_t>(hardware_.size()), kVendor, pairs),
        ep_api().ReleaseHardwareDevice);
    Owned<OrtEpDevice> device(
        get<OrtEpDevice*>(ep_api().CreateEpDevice, this, hardware_.back().get(), pairs, nullptr),
        ep_api().ReleaseEpDevice);
    check(ep_api().EpDevice_AddAllocatorInfo(device.get(), memory_info_.get()));
    return device;
  }

  /// Sessions share an engine, so that one can take another's results without a copy.
  EnginePtr open(const Options& options) {
    const std::lock_guard lock(mutex_);
    std::weak_ptr<engine::Engine>& known = engines_[{options.device, options.adapter}];
    if (EnginePtr engine = known.lock()) return engine;
    const auto warn = [logger = logger_](std::string_view message) {
      log(logger, ORT_LOGGING_LEVEL_WARNING, std::string(message));
    };
    EnginePtr engine =
        engine::open(options.device, {.adapter = options.adapter, .on_warning = warn});
    known = engine;
    return engine;
  }

  const OrtLogger* logger_;
  Owned<OrtMemoryInfo> memory_info_;
  std::vector<Owned<OrtHardwareDevice>> hardware_;
  DeviceMemory memory_;
  std::mutex mutex_;
  std::map<std::pair<std::string, std::optional<int>>, std::weak_ptr<engine::Engine>> engines_;
};

}  // namespace
}  // namespace weft::provider

// NOLINTBEGIN(readability-identifier-naming): ONNX Runtime finds these by name.
extern "C" OrtStatus* CreateEpFactories(const char* /*registered_name*/, const OrtApiBase* base,
                                        const OrtLogger* logger, OrtEpFactory** factories,
                                        size_t most, size_t* count) noexcept {
  namespace provider = weft::provider;
  if (OrtStatus* status = provider::connect(*base)) return status;
  return provider::guarded([&] {
    weft::ensure(most >= 1, "ONNX Runtime has no room for a factory");
    factories[0] = std::make_unique<provider::Factory>(logger).release();
    *count = 1;
  });
}

extern "C" OrtStatus* ReleaseEpFactory(OrtEpFactory* factory) noexcept {
  delete &weft::provider::Factory::of(factory);
  return nullptr;
}
// NOLINTEND(readability-identifier-naming)
