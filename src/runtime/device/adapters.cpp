#include "runtime/device/adapters.h"

#include <algorithm>
#include <utility>

namespace weft::device {

size_t choose_adapter(std::string_view api, std::span<const DeviceInfo> adapters,
                      const DeviceOptions& options) {
  if (options.adapter) {
    if (*options.adapter < 0 || std::cmp_greater_equal(*options.adapter, adapters.size())) {
      fail(ErrorKind::Device, "there is no {} adapter {}; they are numbered 0 to {}", api,
           *options.adapter, adapters.size() - 1);
    }
    return *options.adapter;
  }
  const DeviceKind preferred =
      options.power == PowerPreference::LowPower ? DeviceKind::Integrated : DeviceKind::Discrete;
  const auto rank = [&](const DeviceInfo& info) {
    return std::pair(info.kind == preferred, info.is_hardware());
  };
  return std::ranges::max_element(adapters, {}, rank) - adapters.begin();
}

}  // namespace weft::device
