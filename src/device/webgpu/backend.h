// The WebGPU device, on wgpu-native.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "device/device.h"

namespace weft::device::webgpu {

/// Empty if there is no usable library or driver.
std::vector<DeviceInfo> list_adapters();
/// Why there is no adapter. Empty if there is one.
const std::string& unavailable_reason();

/// The index in `adapters`, which is not empty, of the one that `options` ask for.
size_t choose_adapter(std::span<const DeviceInfo> adapters, const DeviceOptions& options);

std::unique_ptr<Device> open(const DeviceOptions& options = {});

}  // namespace weft::device::webgpu
