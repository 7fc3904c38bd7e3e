#include "support/test_device.h"

#include <algorithm>

#include "base/error.h"
#include "base/math.h"
#include "engine/native/matrix_probe.h"
#include "runtime/device/gl/backend.h"
#include "runtime/device/vulkan/backend.h"
#include "runtime/device/webgpu/backend.h"
#include "runtime/workspace.h"
#include "support/backends.h"
#include "support/forwarding_device.h"

namespace weft::testing {
namespace {

/// A NaN in every float type, and no Bool.
constexpr uint32_t kPoison = 0x7ff57ff5;
constexpr int64_t kWordBytes = sizeof kPoison;
constexpr int64_t kGuardBytes = 4096;

class PoisoningDevice final : public ForwardingDevice {
 public:
  using ForwardingDevice::ForwardingDevice;

  device::BufferPtr allocate(int64_t size, device::Usage usage, device::Hint hint) override {
    // Textures of other formats cannot be written from the host.
    if (usage != device::kStorage) return ForwardingDevice::allocate(size, usage, hint);
    // A fragment shader can write only its own texel, so it needs no guard.
    const bool guards = target().has_compute;
    device::BufferPtr buffer =
        ForwardingDevice::allocate(size + (guards ? kGuardBytes : 0), usage, hint);
    const std::vector<uint32_t> poison(buffer->size() / kWordBytes, kPoison);
    write(buffer, 0, std::as_bytes(std::span(poison)));
    if (guards) guarded_.push_back(buffer);
    return buffer;
  }

  void forget_buffers() { guarded_.clear(); }

  /// How far each buffer that was made since `forget_buffers` has been written, in bytes.
  std::vector<int64_t> written_extents() {
    std::vector<std::vector<uint32_t>> contents;
    std::optional<Error> failure;
    for (const device::BufferPtr& buffer : guarded_) {
      const std::span words(contents.emplace_back(buffer->size() / kWordBytes));
      read(buffer, 0, std::as_writable_bytes(words), [&](const std::optional<Error>& error) {
        if (error) failure = error;
      });
    }
    poll(true);
    if (failure) throw Error(*failure);
    std::vector<int64_t> extents;
    for (std::vector<uint32_t>& words : contents) {
      while (!words.empty() && words.back() == kPoison) words.pop_back();
      extents.push_back(std::ssize(words) * kWordBytes);
    }
    return extents;
  }

 private:
  std::vector<device::BufferPtr> guarded_;
};

/// The bytes that each slot needs, other than those that are filled at load.
std::vector<int64_t> slot_extents(const plan::Plan& plan, const SymbolValues& sizes) {
  std::vector<int64_t> extents;
  for (const plan::Slot& slot : plan.slots) {
    if (slot.kind == plan::Slot::Kind::Weight || slot.kind == plan::Slot::Kind::Folded) continue;
    int64_t most = 0;
    for (const Dim& size : slot.sizes) most = std::max(most, size.evaluate(sizes));
    extents.push_back(round_up(most, plan::kBufferGranule));
  }
  return extents;
}

/// Whichever slot got which buffer, the nth longest writing must fit the nth longest slot.
void check_guards(std::vector<int64_t> written, std::vector<int64_t> allowed) {
  std::ranges::sort(written, std::greater{});
  std::ranges::sort(allowed, std::greater{});
  for (size_t i = 0; i < written.size(); ++i) {
    if (written[i] <= allowed.at(i)) continue;
    fail(ErrorKind::Internal, "a kernel wrote up to byte {} of a buffer of {}", written[i],
         allowed[i]);
  }
}

std::unique_ptr<device::Device> open_backend(const std::string& backend) {
  if (backend == "gl") return device::gl::open({});
  return backend == "vulkan" ? device::vulkan::open({}) : device::webgpu::open({});
}

}  // namespace

TestDevice::TestDevice(const std::string& backend)
    : backend_(backend),
      runtime_(std::make_shared<runtime::Runtime>(
          std::make_unique<PoisoningDevice>(open_backend(backend)))) {
  engine::probe_matrix_registers(*runtime_);
}

const std::vector<TestDevice>& TestDevice::all() {
  // Never closed: at exit, the drivers may be gone before them.
  static const auto* const opened = [] {
    const std::vector<std::string> backends = backends_under_test();
    return new std::vector<TestDevice>(backends.begin(), backends.end());
  }();
  return *opened;
}

const Target& TestDevice::target() const { return runtime_->target(); }

std::vector<Array> TestDevice::run(compiler::Compilation compilation, std::span<const Array> inputs,
                                   std::span<const Array> weights,
                                   const SymbolValues& sizes) const {
  std::vector<int64_t> allowed = slot_extents(compilation.plan, sizes);
  runtime::Workspace workspace(runtime_);
  const auto executor = workspace.load(std::move(compilation.plan), compilation.constants, weights);
  auto& device = static_cast<PoisoningDevice&>(runtime_->device());
  device.forget_buffers();
  const Readback readback = executor->run(inputs, sizes);
  runtime_->wait_if_allowed();
  std::vector<Array> outputs = readback.arrays();
  check_guards(device.written_extents(), std::move(allowed));
  return outputs;
}

}  // namespace weft::testing
