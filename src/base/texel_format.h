// TexelFormat: how a device without storage buffers lays a buffer's 32-bit words out in a texture.
#pragma once

#include <compare>

namespace weft {

/// Word `w` is in channel `w % channels` and plane `w / channels % planes` of texel `w / words()`.
/// One fragment writes one texel, so more planes let it compute more results.
///
/// Data that the host writes or reads has the default format, as does all data on other devices.
struct TexelFormat {
  int channels = 4;  // 1, 2 or 4.
  int planes = 1;

  int words() const { return channels * planes; }
  auto operator<=>(const TexelFormat&) const = default;
};

}  // namespace weft
