#pragma once

#include <weft/device_info.h>

#include <span>

namespace weft::device {

/// The index in `adapters`, which is not empty, of the one that `options` ask for. `api` names the
/// backend in an error.
size_t choose_adapter(std::string_view api, std::span<const DeviceInfo> adapters,
                      const DeviceOptions& options);

}  // namespace weft::device
