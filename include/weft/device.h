/// Device: opens a GPU, or the reference evaluator, for tensors and models.
#pragma once

#include <weft/device_info.h>
#include <weft/measure.h>

#include <memory>
#include <string_view>
#include <vector>

namespace weft {

namespace detail {
class TensorContext;
}

/// Where tensors live and kernels run. Copies refer to the same device, which closes once nothing
/// uses it. Safe to use from several threads.
class Device {
 public:
  /// `backend` is "vulkan", "webgpu", "gl", "cpu" or "auto". "auto" takes the fastest GPU, else a
  /// software adapter, else "cpu"; `info().kind` tells which.
  static Device open(std::string_view backend = "auto", const DeviceOptions& options = {});
  /// The "auto" device that is used where none is named. It is opened on first use.
  static Device default_device();

  /// Every adapter of every backend, with its full limits and features.
  static std::vector<DeviceInfo> list();
  /// Whether `backend` has an adapter on this machine.
  static bool is_available(std::string_view backend);
  /// Opens an adapter as `open` does, and compares small kernels of every kind with the `cpu`
  /// device. It takes seconds.
  static std::vector<DeviceCheck> test(std::string_view backend = "auto",
                                       const DeviceOptions& options = {});

  /// With the limits and features that are in force.
  const DeviceInfo& info() const;
  PerformanceMonitor& monitor() const;
  /// Counts every buffer that Weft holds on the device, pooled and staging ones included.
  MemoryTracker& memory() const;

  /// Waits for all the work that was started.
  void synchronize() const;
  /// Frees the memory that is kept only for reuse.
  void trim() const;
  /// Deletes the autotuning results that `Model::tune` has stored for this device.
  void forget_tuning() const;

  bool operator==(const Device&) const = default;

 private:
  friend class detail::TensorContext;
  explicit Device(std::shared_ptr<detail::TensorContext> context) : context_(std::move(context)) {}

  std::shared_ptr<detail::TensorContext> context_;
};

}  // namespace weft
