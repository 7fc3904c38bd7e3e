#include "runtime/faults/faulty_device.h"

#include "engine/gpu_engine.h"
#include "runtime/device/gl/backend.h"
#include "runtime/device/vulkan/backend.h"
#include "runtime/device/webgpu/backend.h"
#include "runtime/faults/injector.h"
#include "support/forwarding_device.h"
#include "tensor/context.h"

namespace weft::testing {

class FaultyDevices::Faulty final : public ForwardingDevice {
 public:
  explicit Faulty(FaultyDevices& owner) : ForwardingDevice(owner.real_), owner_(owner) {
    owner_.real_->observe_staging([this](int64_t bytes) { on_staging_(bytes); });
  }
  ~Faulty() override {
    owner_.real_->poll(true);
    owner_.real_->trim();
  }

  device::BufferPtr allocate(int64_t size, device::Usage usage, device::Hint hint) override {
    take_memory();
    return counted(ForwardingDevice::allocate(size, usage, hint));
  }
  std::vector<device::ProgramPtr> compile(std::span<const device::ProgramSource> sources,
                                          const std::function<void(size_t)>& progress) override {
    take_memory();
    std::vector<device::ProgramPtr> programs;
    for (const device::ProgramSource& source : sources) {
      device::ProgramPtr& known = owner_.programs_[std::string(source.code)];
      if (!known) known = ForwardingDevice::compile({&source, 1}, {}).front();
      programs.push_back(counted(known));
      if (progress) progress(programs.size());
    }
    return programs;
  }
  device::BindingPtr bind(const device::ProgramPtr& program,
                          std::span<const device::Range> ranges) override {
    take_memory();
    return counted(ForwardingDevice::bind(program, ranges));
  }
  device::BatchPtr record(std::vector<device::Command> commands) override {
    take_memory();
    return counted(ForwardingDevice::record(std::move(commands)));
  }
  void write(const device::BufferPtr& buffer, int64_t offset,
             std::span<const std::byte> bytes) override {
    take_memory();
    ForwardingDevice::write(buffer, offset, bytes);
  }
  void submit(const device::BatchPtr& batch) override {
    take_memory();
    ForwardingDevice::submit(batch);
  }
  void submit_timed(const device::BatchPtr& batch, device::TimingCallback on_times) override {
    take_memory();
    ForwardingDevice::submit_timed(batch, std::move(on_times));
  }
  void read(const device::BufferPtr& buffer, int64_t offset, std::span<std::byte> destination,
            device::ReadCallback on_done) override {
    take_memory();
    ForwardingDevice::read(buffer, offset, destination, std::move(on_done));
  }
  void flush() override {
    use();
    ForwardingDevice::flush();
  }
  void poll(bool wait) override {
    use();
    ForwardingDevice::poll(wait);
  }

 private:
  static void use() {
    if (injector.loses()) throw Error(ErrorKind::Device, "the device was lost");
  }

  static void take_memory() {
    use();
    if (injector.runs_short()) throw Error(ErrorKind::OutOfMemory, "out of device memory");
  }

  template <typename T>
  std::shared_ptr<T> counted(std::shared_ptr<T> object) {
    ++owner_.live_objects_;
    return {object.get(), [object, &live = owner_.live_objects_](T*) mutable {
              object.reset();
              --live;
            }};
  }

  FaultyDevices& owner_;
};

FaultyDevices::FaultyDevices(const std::string& backend)
    : real_(backend == "gl"       ? device::gl::open()
            : backend == "vulkan" ? device::vulkan::open()
                                  : device::webgpu::open()) {}

Device FaultyDevices::open() {
  return detail::TensorContext::make_device(std::make_shared<engine::GpuEngine>(
      std::make_unique<Faulty>(*this), DeviceOptions{.on_warning = [](std::string_view) {}}));
}

}  // namespace weft::testing
