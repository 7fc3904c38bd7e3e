#pragma once

#include "runtime/device/device.h"
#include "web/wasm/imports.h"

namespace weft::device::browser {

/// The browser's WebGPU device, which is `Module.gpu`: an instance of web/src/webgpu/device.ts.
/// The arguments come from its GPUAdapterInfo.
std::unique_ptr<Device> open(const char* name, const char* vendor, bool is_fallback);

/// `buffer` must be that device's.
Handle handle_of(const Buffer& buffer);

}  // namespace weft::device::browser
