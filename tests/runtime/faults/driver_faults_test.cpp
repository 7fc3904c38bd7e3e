// Faults at each call of Vulkan, wgpu-native and GL, through the tables of their entry points.
#include <dlfcn.h>
#include <gmock/gmock.h>

#include "runtime/device/gl/functions.h"
#include "runtime/device/vulkan/library.h"
#include "runtime/device/webgpu/library.h"
#include "runtime/faults/scenarios.h"
#include "support/backends.h"
#include "support/holdings.h"

namespace weft::testing {
namespace {

/// Replaces entries of a table, until the end of the scope.
template <typename Table>
class Patches {
 public:
  explicit Patches(const Table& table) : table_(const_cast<Table&>(table)), original_(table) {}
  Patches(const Patches&) = delete;
  Patches& operator=(const Patches&) = delete;
  ~Patches() { table_ = original_; }

  /// `replacement` gets the real function, and then its arguments.
  template <auto... Entries, typename Replacement>
  void replace(Replacement replacement) {
    (replace_one<Entries>(table_.*Entries, replacement), ...);
  }

 private:
  template <auto Entry, typename Replacement, typename Result, typename... Arguments>
  static void replace_one(Result (*&entry)(Arguments...), Replacement) {
    static Result (*real)(Arguments...);
    real = entry;
    entry = [](Arguments... arguments) -> Result { return Replacement{}(real, arguments...); };
  }

  Table& table_;
  Table original_;
};

/// The validation layer aborts on a misuse, and on an object that outlives its device.
void with_faulty_vulkan(const std::function<void()>& action) {
  using Vk = device::vulkan::Library;
  Patches patches(device::vulkan::vk());
  patches
      .replace<&Vk::AllocateCommandBuffers, &Vk::AllocateDescriptorSets, &Vk::AllocateMemory,
               &Vk::BeginCommandBuffer, &Vk::BindBufferMemory, &Vk::CreateBuffer,
               &Vk::CreateComputePipelines, &Vk::CreateDescriptorPool,
               &Vk::CreateDescriptorSetLayout, &Vk::CreateFence, &Vk::CreatePipelineCache,
               &Vk::CreatePipelineLayout, &Vk::CreateQueryPool, &Vk::CreateShaderModule,
               &Vk::EndCommandBuffer, &Vk::GetPipelineCacheData, &Vk::MapMemory, &Vk::ResetFences>(
          [](auto real, auto... arguments) {
            return injector.runs_short() ? VK_ERROR_OUT_OF_DEVICE_MEMORY : real(arguments...);
          });
  static constexpr auto kMayLose = [](auto real, auto... arguments) {
    if (injector.loses()) return VK_ERROR_DEVICE_LOST;
    return injector.runs_short() ? VK_ERROR_OUT_OF_DEVICE_MEMORY : real(arguments...);
  };
  patches.replace<&Vk::GetQueryPoolResults, &Vk::QueueSubmit, &Vk::WaitForFences>(kMayLose);
  // Polling makes any number of calls, of which only the last counts.
  patches.replace<&Vk::GetFenceStatus>([](auto real, auto... arguments) {
    return real(arguments...) == VK_NOT_READY ? VK_NOT_READY : kMayLose(real, arguments...);
  });
  action();
}

void destroy(WGPUDevice device) {
  Dl_info library{};
  dladdr(reinterpret_cast<void*>(device::webgpu::wgpu().DeviceRelease), &library);
  void* handle = dlopen(library.dli_fname, RTLD_NOW | RTLD_NOLOAD);
  reinterpret_cast<decltype(&::wgpuDeviceDestroy)>(dlsym(handle, "wgpuDeviceDestroy"))(device);
  dlclose(handle);
}

/// Not just before a submission or a poll: wgpu-native aborts if that is the first call to meet a
/// loss.
void with_faulty_wgpu(const std::function<void()>& action) {
  using Wgpu = device::webgpu::Library;
  Patches patches(device::webgpu::wgpu());
  static constexpr auto kMayRunShort = [](auto real, auto... arguments) {
    if (injector.runs_short()) {
      // As it reports a card that is really full.
      const auto message = device::webgpu::to_view(
          "Validation Error\n\nCaused by:\n  In wgpuDeviceCreateBuffer\n"
          "    Not enough memory left.\n");
      device::webgpu::note_error(nullptr, WGPUErrorType_Validation, message, nullptr, nullptr);
    }
    return real(arguments...);
  };
  patches.replace<&Wgpu::CommandEncoderFinish>(kMayRunShort);
  patches.replace<&Wgpu::DeviceCreateBindGroup, &Wgpu::DeviceCreateBindGroupLayout,
                  &Wgpu::DeviceCreateBuffer, &Wgpu::DeviceCreateCommandEncoder,
                  &Wgpu::DeviceCreateComputePipeline, &Wgpu::DeviceCreatePipelineLayout,
                  &Wgpu::DeviceCreateQuerySet, &Wgpu::DeviceCreateShaderModule,
                  &Wgpu::DeviceCreateShaderModuleTrusted>(
      [](auto real, WGPUDevice device, auto... arguments) {
        if (injector.loses()) destroy(device);
        return kMayRunShort(real, device, arguments...);
      });
  action();
}

/// A call that fails does nothing, and leaves a flag.
void with_faulty_gl(const std::function<void()>& action) {
  using Gl = device::gl::Functions;
  static GLenum flag;
  Patches patches(device::gl::gl());
  patches.replace<&Gl::BufferData, &Gl::BufferSubData, &Gl::ClearBufferuiv, &Gl::CopyTexSubImage2D,
                  &Gl::DrawArrays, &Gl::FenceSync, &Gl::FramebufferTexture2D,
                  &Gl::FramebufferTextureLayer, &Gl::LinkProgram, &Gl::MapBufferRange,
                  &Gl::ReadPixels, &Gl::TexStorage2D, &Gl::TexStorage3D, &Gl::TexSubImage2D>(
      [](auto real, auto... arguments) {
        const bool is_lost = injector.loses();
        if (!is_lost && !injector.runs_short()) return real(arguments...);
        flag = is_lost ? GL_CONTEXT_LOST_KHR : GL_OUT_OF_MEMORY;
        return decltype(real(arguments...))();
      });
  patches.replace<&Gl::GetError>([](auto real) {
    if (!injector.has_struck()) flag = GL_NO_ERROR;  // It was the last device's.
    return flag != GL_NO_ERROR ? std::exchange(flag, GL_NO_ERROR) : real();
  });
  patches.replace<&Gl::GetGraphicsResetStatusEXT>(
      [](auto real) { return injector.is_lost() ? GL_UNKNOWN_CONTEXT_RESET_EXT : real(); });
  action();
}

/// Each fault takes a real device and its shaders, so all the scenarios take minutes.
std::vector<Scenario> scenarios_for(const std::string& backend) {
  std::vector chosen{short_scenario()};
  if (!is_thorough()) return chosen;
  for (const Scenario& scenario : scenarios()) {
    if (scenario.is_long || (scenario.name == "kernel" && backend == "vulkan")) continue;
    chosen.push_back(scenario);
  }
  return chosen;
}

// A driver starts some threads only on demand, and one that was joined may still be listed.
constexpr int kLingeringThreads = 2;

class DriverFaults : public ::testing::TestWithParam<std::string> {};

TEST_P(DriverFaults, AtEachCallGiveATypedErrorOrTheRightResults) {
  const std::string& backend = GetParam();
  const auto open = [&] { return Device::open(backend, {.on_warning = [](std::string_view) {}}); };
  const auto with_faults = backend == "gl"       ? with_faulty_gl
                           : backend == "vulkan" ? with_faulty_vulkan
                                                 : with_faulty_wgpu;
  open();  // The driver's own threads start with its first device.
  with_faults([&] {
    for (const Scenario& scenario : scenarios_for(backend)) {
      for (const Fault fault : {Fault::BriefShortage, Fault::Shortage, Fault::Loss}) {
        const Holdings before;
        sweep(scenario, fault, open, {.may_lose = true});
        // wgpu-native keeps a device for good once it has failed to finish a command buffer.
        if (backend == "webgpu" && fault != Fault::Loss) continue;
        EXPECT_LE(Holdings().threads, before.threads + kLingeringThreads) << "devices have leaked";
      }
    }
  });
}

INSTANTIATE_TEST_SUITE_P(On, DriverFaults, ::testing::ValuesIn(backends_under_test()),
                         [](const auto& info) { return info.param; });

}  // namespace
}  // namespace weft::testing
