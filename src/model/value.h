// RunValue: an input or an output of a run, on the host, on the device or on both.
#pragma once

#include "engine/engine.h"

namespace weft::model {

struct RunValue {
  // NOLINTBEGIN(google-explicit-constructor): either kind of array is a value as it stands.
  RunValue(Array array) : dtype(array.dtype()), shape(array.shape()), host(std::move(array)) {}
  RunValue(engine::DeviceArrayPtr array)
      : dtype(array->dtype()), shape(array->shape()), device(std::move(array)) {}
  // NOLINTEND(google-explicit-constructor)

  DType dtype;
  Shape shape;
  std::optional<Array> host;
  engine::DeviceArrayPtr device;
  /// Set for a cache that was updated in place. `device` may be longer than `shape` on this axis.
  std::optional<int> cache_axis;
};

using NamedValues = std::map<std::string, RunValue>;

}  // namespace weft::model
