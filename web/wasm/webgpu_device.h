// The browser's WebGPU device. It forwards to `Module.gpu`: see web/src/webgpu/device.ts.
#pragma once

#include "runtime/device/device.h"
#include "web/wasm/imports.h"

namespace weft::device::browser {

/// The arguments come from the device's GPUAdapterInfo.
std::unique_ptr<Device> open(const char* name, const char* vendor, bool is_fallback);

/// `buffer` must belong to a device from `open`.
Handle handle_of(const Buffer& buffer);

}  // namespace weft::device::browser
