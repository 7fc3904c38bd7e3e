// Buffer::State is the device buffer that copies of a public Buffer share.
#pragma once

#include <weft/kernel.h>

#include "engine/native/raw.h"

namespace weft {

struct Buffer::State {
  /// The contents are undefined at first.
  State(const Device& device, int64_t bytes, Kind kind);

  /// Throws if `buffer` is moved from.
  static const State& of(const Buffer& buffer);

  /// Throws unless these bytes lie within the buffer, and start at a multiple of `alignment`.
  void check_range(std::string_view subject, int64_t offset, int64_t bytes,
                   int64_t alignment = sizeof(uint32_t)) const;

  Device device;
  Kind kind;
  int64_t size;
  engine::RawBuffer raw;
};

}  // namespace weft
