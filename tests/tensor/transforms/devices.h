#pragma once

#include <weft/weft.h>

#include "support/arrays.h"
#include "support/backends.h"

namespace weft::testing {

inline const Device& cpu() {
  static const Device kDevice = Device::open("cpu");
  return kDevice;
}

inline const std::vector<Device>& gpus() {
  // Never closed: at exit, a driver may be gone before them.
  static const std::vector<Device>* const kDevices = [] {
    auto* opened = new std::vector<Device>;
    for (const std::string& backend : backends_under_test()) {
      opened->push_back(Device::open(backend, {.on_warning = [](std::string_view) {}}));
    }
    return opened;
  }();
  return *kDevices;
}

inline std::vector<Device> cpu_and_gpus() {
  std::vector<Device> all = gpus();
  all.push_back(cpu());
  return all;
}

/// The same float32 numbers from -1 to 1 on every device, and in every type that holds them.
inline Tensor noise(const Shape& shape, uint64_t seed, const Device& device = cpu(),
                    DType dtype = DType::F32) {
  return Tensor(random_array(DType::F32, shape, seed).astype(dtype), device);
}

inline Tensor floats(const std::vector<float>& values, const Device& device = cpu()) {
  return {{std::ssize(values)}, values, device};
}

inline std::vector<float> values_of(const Tensor& x) { return x.to_vector<float>(); }

}  // namespace weft::testing
