#include "engine/native/open.h"

#include <algorithm>
#include <mutex>

#include "base/text.h"
#include "engine/gpu_engine.h"
#include "engine/native/self_check.h"
#include "engine/native/tuning_cache.h"
#include "runtime/device/gl/backend.h"
#include "runtime/device/vulkan/backend.h"
#include "runtime/device/webgpu/backend.h"

namespace weft::engine {
namespace {

struct Backend {
  std::string_view name;
  std::vector<DeviceInfo> (*list_adapters)();
  const std::string& (*unavailable_reason)();
  std::unique_ptr<device::Device> (*open)(const DeviceOptions&);
};

// The fastest first.
constexpr Backend kBackends[] = {
    {"vulkan", device::vulkan::list_adapters, device::vulkan::unavailable_reason,
     device::vulkan::open},
    {"webgpu", device::webgpu::list_adapters, device::webgpu::unavailable_reason,
     device::webgpu::open},
    {"gl", device::gl::list_adapters, device::gl::unavailable_reason, device::gl::open},
};

const Backend* find_backend(std::string_view name) {
  const Backend* found = std::ranges::find(kBackends, name, &Backend::name);
  if (found == std::end(kBackends)) return nullptr;
  start_using_drivers();
  return found;
}

// GL is started only if it may add the first adapter or the first GPU. Mesa 22's GL driver makes
// its LLVM's symbols global, which crashes a later library with an LLVM of its own, such as Triton.
bool is_worth_starting(const Backend& backend, std::span<const DeviceInfo> found) {
  if (backend.name != "gl" || found.empty()) return true;
  return std::ranges::none_of(found, &DeviceInfo::is_hardware) && device::gl::may_have_gpu();
}

// Returns the first backend that has a GPU, so that later backends need not start their drivers.
// Without a GPU, Vulkan gains nothing, so WebGPU is preferred, and then any backend with an
// adapter.
const Backend* best_backend(std::span<const Backend* const> excluded = {}) {
  start_using_drivers();
  const Backend* software = nullptr;
  std::vector<DeviceInfo> found;
  for (const Backend& backend : kBackends) {
    if (std::ranges::count(excluded, &backend) > 0 || !is_worth_starting(backend, found)) continue;
    const std::vector<DeviceInfo> adapters = backend.list_adapters();
    found.insert(found.end(), adapters.begin(), adapters.end());
    if (std::ranges::any_of(adapters, &DeviceInfo::is_hardware)) return &backend;
    if (!adapters.empty() && (software == nullptr || backend.name == "webgpu")) software = &backend;
  }
  return software;
}

/// The GPU devices that may still be working.
class OpenEngines {
 public:
  /// Never destroyed, as threads may outlive the static objects.
  static OpenEngines& get() {
    static auto* const engines = new OpenEngines;
    return *engines;
  }

  void add(const std::shared_ptr<Engine>& engine) {
    const std::lock_guard lock(mutex_);
    std::erase_if(engines_, [](const auto& known) { return known.expired(); });
    engines_.push_back(engine);
  }

  void synchronize() {
    std::unique_lock lock(mutex_);
    const auto engines = engines_;
    lock.unlock();
    for (const auto& known : engines) {
      try {
        if (const auto engine = known.lock()) engine->synchronize();
      } catch (const Error&) {  // NOLINT(bugprone-empty-catch): a lost device does no more work.
      }
    }
  }

 private:
  std::mutex mutex_;
  std::vector<std::weak_ptr<Engine>> engines_;
};

/// A driver crashes if its statics are destroyed while it is working. The main thread's
/// `thread_local` objects are destroyed before any static, so a `thread_local` does the waiting.
struct FinalWait {
  ~FinalWait() {
    if (are_drivers_usable()) OpenEngines::get().synchronize();
  }
};

/// The main thread runs this initialiser.
[[maybe_unused]] const FinalWait* const kFinalWait = []() noexcept {
  thread_local const FinalWait kWait;
  return &kWait;
}();

std::shared_ptr<Engine> open_checked(const Backend& backend, const DeviceOptions& options) {
  auto engine = std::make_shared<GpuEngine>(backend.open(options), options);
  keep_sound_fast_paths(*engine, [&] { return backend.open(options); });
  if (options.load_tuning) engine->set_winners(TuningCache(engine->info()).load());
  OpenEngines::get().add(engine);
  return engine;
}

/// Passes over the backends that do not open, as those with a faulty driver do not.
std::shared_ptr<Engine> open_best(const DeviceOptions& options) {
  Warnings warnings(options.on_warning);
  std::vector<const Backend*> refused;
  while (const Backend* backend = best_backend(refused)) {
    try {
      return open_checked(*backend, options);
    } catch (const Error& error) {
      // An adapter's number means another GPU on the next backend.
      if (error.kind() != ErrorKind::Device || options.adapter) throw;
      warnings.warn(fmt::format("not using {}, as {}", backend->name, error.what()));
      refused.push_back(backend);
    }
  }
  const std::string reasons = join(kBackends, ", and ", [&](const Backend& each) {
    const bool is_refused = std::ranges::count(refused, &each) > 0;
    return is_refused ? fmt::format("{} does not work", each.name) : each.unavailable_reason();
  });
  if (options.adapter) fail(ErrorKind::Device, "there is no adapter, as {}", reasons);
  warnings.warn("using the slow cpu device, as " + reasons);
  return make_cpu_engine(options);
}

}  // namespace

std::shared_ptr<Engine> open(std::string_view backend, const DeviceOptions& options) {
  if (backend == "cpu") return make_cpu_engine(options);
  if (backend == "auto") return open_best(options);
  if (const Backend* chosen = find_backend(backend)) return open_checked(*chosen, options);
  fail(ErrorKind::InvalidArgument, "there is no device '{}'; choose auto, {} or cpu", backend,
       join(kBackends, ", ", [](const Backend& each) { return each.name; }));
}

std::vector<DeviceCheck> test(std::string_view backend, const DeviceOptions& options) {
  const Backend* chosen = backend == "auto" ? best_backend() : find_backend(backend);
  if (chosen == nullptr) fail(ErrorKind::Device, "there is no GPU device '{}' to test", backend);
  return test_device([&] { return chosen->open(options); });
}

std::vector<DeviceInfo> list(Listing listing) {
  start_using_drivers();
  std::vector<DeviceInfo> devices;
  for (const Backend& backend : kBackends) {
    if (listing == Listing::GlIfNeeded && !is_worth_starting(backend, devices)) continue;
    for (DeviceInfo& adapter : backend.list_adapters()) devices.push_back(std::move(adapter));
  }
  devices.push_back(make_cpu_engine({})->info());
  return devices;
}

bool is_available(std::string_view backend) {
  if (const Backend* found = find_backend(backend)) return found->unavailable_reason().empty();
  return backend == "cpu" || backend == "auto";
}

}  // namespace weft::engine
