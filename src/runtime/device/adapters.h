// Lists a backend's adapters, and chooses the one that DeviceOptions ask for.
#pragma once

#include <weft/device_info.h>

#include <span>

#include "base/error.h"

namespace weft::device {

/// An index in `adapters`, which must not be empty. `api` names the backend in an error.
size_t choose_adapter(std::string_view api, std::span<const DeviceInfo> adapters,
                      const DeviceOptions& options);

/// Starting the drivers is slow, so each backend makes its list once. The list is never destroyed,
/// because at exit the drivers may be gone already.
template <typename Adapter>
struct AdapterList {
  /// `find` fills the list. If it throws, the message says why the backend is unavailable.
  explicit AdapterList(void (*find)(AdapterList&)) {
    try {
      find(*this);
    } catch (const Error& error) {
      unavailable_reason = error.what();
    }
  }

  size_t choose(std::string_view api, const DeviceOptions& options) const {
    if (unavailable_reason.empty()) return choose_adapter(api, infos, options);
    fail(ErrorKind::Device, "{} is not available: {}", api, unavailable_reason);
  }

  std::vector<Adapter> adapters;
  std::vector<DeviceInfo> infos;  // One for each adapter.
  std::string unavailable_reason;
};

}  // namespace weft::device
