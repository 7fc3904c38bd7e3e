#pragma once

#include <weft/device.h>

#include <map>
#include <string>

#include "runtime/device/device.h"

namespace weft::testing {

/// Opens many short-lived devices, whose calls fail as `injector` says. They take turns on one real
/// device and share its compiled programs, which makes them cheap.
class FaultyDevices {
 public:
  explicit FaultyDevices(const std::string& backend);

  /// The one before must have closed.
  Device open();
  /// The buffers, programs, bindings and batches that they have made, and that are not yet dropped.
  int64_t live_objects() const { return live_objects_; }

 private:
  class Faulty;

  std::shared_ptr<device::Device> real_;
  std::map<std::string, device::ProgramPtr, std::less<>> programs_;
  int64_t live_objects_ = 0;
};

}  // namespace weft::testing
