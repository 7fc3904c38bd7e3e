// The WebGPU device, on wgpu-native.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "runtime/device/device.h"

namespace weft::device::webgpu {

/// Empty if there is no usable library or driver.
std::vector<DeviceInfo> list_adapters();
/// Why there is no adapter. Empty if there is one.
const std::string& unavailable_reason();

std::unique_ptr<Device> open(const DeviceOptions& options = {});

}  // namespace weft::device::webgpu
