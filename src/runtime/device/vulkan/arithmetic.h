#pragma once

#include "runtime/device/vulkan/adapter.h"

namespace weft::device::vulkan {

/// Adds to the adapter's target what it has beyond plain 32-bit arithmetic: subgroups, rounding to
/// float16, and matrix units.
void find_arithmetic(Adapter& adapter);

}  // namespace weft::device::vulkan
