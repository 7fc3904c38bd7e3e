// Has the Vulkan driver compile the kernels of the corpus, or of the given ONNX files, and runs
// none. That suits a driver without its GPU, such as RADV's null device. Each kernel's name goes to
// standard error, ahead of whatever the driver prints about it.
#include <fmt/core.h>
#include <weft/model.h>

#include "corpus.h"
#include "engine/gpu_engine.h"
#include "runtime/device/vulkan/backend.h"
#include "support/forwarding_device.h"
#include "tensor/context.h"

namespace weft {
namespace {

class CompilingDevice final : public testing::ForwardingDevice {
 public:
  CompilingDevice() : ForwardingDevice(device::vulkan::open({})) {}

  std::vector<device::ProgramPtr> compile(
      std::span<const device::ProgramSource> sources,
      const std::function<void(size_t)>& /*progress*/) override {
    std::vector<device::ProgramPtr> programs;
    for (const device::ProgramSource& source : sources) {
      fmt::print(stderr, "kernel {}\n", source.name);
      programs.push_back(ForwardingDevice::compile({&source, 1}, {}).front());
    }
    return programs;
  }

  device::BufferPtr allocate(int64_t size, device::Usage usage, device::Hint) override {
    return std::make_shared<device::Buffer>(size, usage);
  }
  device::BindingPtr bind(const device::ProgramPtr&, std::span<const device::Range>) override {
    return {};
  }
  device::BatchPtr record(std::vector<device::Command>) override { return {}; }
  void write(const device::BufferPtr&, int64_t, std::span<const std::byte>) override {}
  void submit(const device::BatchPtr&) override {}
  void read(const device::BufferPtr&, int64_t, std::span<std::byte> destination,
            device::ReadCallback on_done) override {
    std::ranges::fill(destination, std::byte{0});
    on_done({});
  }
};

void build_pipelines(std::span<char*> models) {
  const auto engine = std::make_shared<engine::GpuEngine>(std::make_unique<CompilingDevice>());
  const Device device = detail::TensorContext::make_device(engine);
  leak(engine);  // Closing a device waits for it, which crashes the null one.
  for (const Precision precision : {Precision::F32, Precision::F16}) {
    for (const char* path : models) Model::load(path, device, {.precision = precision});
    if (!models.empty()) continue;
    for (const auto& [name, outputs] : ops::Corpus().graphs()) {
      const plan::Plan plan =
          compiler::compile({outputs}, engine->target(), {.precision = precision}).plan;
      engine->build_programs(std::array{&plan});
    }
  }
}

}  // namespace
}  // namespace weft

int main(int argc, char** argv) try {
  weft::build_pipelines({argv + 1, argv + argc});
} catch (const std::exception& error) {
  fmt::print(stderr, "build_pipelines: {}\n", error.what());
  return 1;
}
