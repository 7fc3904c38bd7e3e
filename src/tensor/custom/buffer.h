#pragma once

#include <weft/kernel.h>

#include "runtime/allocation.h"

namespace weft {

struct Buffer::State {
  /// With any contents.
  State(const Device& device, int64_t bytes, Kind kind);

  /// Throws if `buffer` is moved from.
  static const State& of(const Buffer& buffer);

  /// Throws unless these bytes lie within the buffer, from a multiple of `alignment` on.
  device::Range range(std::string_view subject, int64_t offset, int64_t bytes,
                      int64_t alignment = sizeof(uint32_t)) const;

  Device device;
  runtime::RuntimePtr runtime;
  Kind kind;
  int64_t size = 0;  // The allocation may be larger.
  runtime::AllocationPtr memory;
};

}  // namespace weft
