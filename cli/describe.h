// Formats sizes, types, devices and lists for the commands' reports.
#pragma once

#include <weft/array.h>
#include <weft/device_info.h>

#include <string>
#include <string_view>
#include <vector>

#include "base/text.h"

namespace weft::cli {

template <typename Range, typename ToString>
std::string join(const Range& items, ToString to_string) {
  return weft::join(items, ", ", to_string);
}

std::string join(const std::vector<std::string>& items);

/// "1 kernel", "2 kernels".
std::string count_of(size_t count, std::string_view noun);

/// "float32[1, 3]".
std::string describe_type(DType dtype, const Shape& shape);

/// "12.5 MiB".
std::string describe_bytes(int64_t bytes);

/// "NVIDIA H200 (webgpu, discrete)".
std::string describe_device(const DeviceInfo& device);

}  // namespace weft::cli
