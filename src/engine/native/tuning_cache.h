// The tuning cache: the winners of `Model::tune`, kept on disk between processes.
#pragma once

#include <weft/device_info.h>

#include <functional>

#include "base/decision.h"

namespace weft::engine {

/// The key of what is stored about a device: its name, driver, limits and features.
std::string identity_of(const DeviceInfo& device);

/// Increment this when kernels change so much that old timings mislead. It invalidates the cache.
constexpr uint32_t kKernelVersion = 1;

/// The winners for one device, with its driver, limits and features, in the user's cache folder.
class TuningCache {
 public:
  explicit TuningCache(const DeviceInfo& device, uint32_t version = kKernelVersion);

  /// Empty if the file is missing, damaged or stale.
  TunedChoices load() const;
  /// Applies `change` to the stored winners, under a lock between processes. Returns whether the
  /// result was written.
  bool update(const std::function<void(TunedChoices&)>& change) const;
  /// Throws if there are winners and they cannot be deleted.
  void clear() const;

 private:
  std::string folder_;
  std::string identity_;
  uint32_t version_;
};

}  // namespace weft::engine
