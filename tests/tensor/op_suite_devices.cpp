#include "support/backends.h"
#include "tensor/op_suite.h"

namespace weft::testing {

const NamedDevices& gpu_devices() {
  // Never closed: at exit, a driver may be gone before them.
  static const NamedDevices* const devices = [] {
    auto* opened = new NamedDevices;
    for (const std::string& backend : backends_under_test()) {
      for (const bool full : {true, false}) {
        opened->emplace_back(
            backend + (full ? ", full limits" : ", default limits"),
            Device::open(backend, {.full_limits = full, .on_warning = [](std::string_view) {}}));
      }
    }
    return opened;
  }();
  return *devices;
}

}  // namespace weft::testing
