// Opens a wgpu device, and tracks whether it was lost.
#pragma once

#include <mutex>

#include "runtime/device/device.h"
#include "runtime/device/webgpu/library.h"

namespace weft::device::webgpu {

/// Why a device was lost. Several compiling threads may report a loss at once.
class Loss {
 public:
  /// Only the first cause is kept.
  void set(std::string_view cause);
  std::optional<Error> get() const { return is_set_ ? error_ : std::nullopt; }
  void throw_if_set() const {
    if (is_set_) throw Error(*error_);
  }

 private:
  std::once_flag once_;
  std::optional<Error> error_;
  std::atomic<bool> is_set_ = false;
};

/// An open wgpu device, and what is known of it.
struct Context {
  explicit Context(const DeviceOptions& options);
  ~Context();

  DeviceInfo info;
  Target target;
  bool has_timestamps = false;
  /// A callback may set the loss, up to the moment that `device` closes.
  Loss loss;
  DeviceHandle device;
  QueueHandle queue;
};

}  // namespace weft::device::webgpu
