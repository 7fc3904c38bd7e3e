#pragma once

#include "base/target.h"
#include "device/device.h"
#include "device/webgpu/library.h"

namespace weft::device::webgpu {

/// An open wgpu device, and what is known of it.
struct Context {
  explicit Context(const DeviceOptions& options);
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;

  DeviceInfo info;
  Target target;
  bool has_timestamps = false;
  /// Set once the device is lost. A callback writes it, up to the moment that `device` closes.
  std::optional<Error> loss;
  DeviceHandle device;
  QueueHandle queue;
};

}  // namespace weft::device::webgpu
