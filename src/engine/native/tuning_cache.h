// The tuning cache: the winners of `Model::tune`, kept on disk between processes.
#pragma once

#include <weft/device_info.h>

#include <functional>

#include "base/decision.h"

namespace weft::engine {

/// Raise it when kernels change so much that old timings mislead: stored winners then lapse.
constexpr uint32_t kKernelVersion = 1;

/// The winners for one device, with its driver, limits and features, in the user's cache folder.
class TuningCache {
 public:
  explicit TuningCache(const DeviceInfo& device, uint32_t version = kKernelVersion);

  /// Empty if they are missing, damaged or stale.
  Winners load() const;
  /// Applies `change` to what is stored now, while other processes wait. Returns whether it could.
  bool update(const std::function<void(Winners&)>& change) const;
  /// Throws if there are winners and they cannot be deleted.
  void clear() const;

 private:
  std::string folder_;
  std::string identity_;
  uint32_t version_;
};

}  // namespace weft::engine
