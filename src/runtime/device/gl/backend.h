// The GL device: fragment shaders on OpenGL ES 3.0, through EGL or in a browser through WebGL2.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "runtime/device/device.h"

namespace weft::device::gl {

/// Empty if there is no usable library or driver.
std::vector<DeviceInfo> list_adapters();
/// False if EGL is missing or lists only software devices. Unlike `list_adapters`, this initialises
/// no display. The browser build does not define it.
bool may_have_gpu();
/// Why there is no adapter. Empty if there is one.
const std::string& unavailable_reason();

/// In a browser, this takes the WebGL2 context that is current, which must outlive the device and
/// serve nothing else.
std::unique_ptr<Device> open(const DeviceOptions& options = {});

}  // namespace weft::device::gl
