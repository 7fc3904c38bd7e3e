#pragma once

#include <compare>

namespace weft {

/// How a device without storage buffers spreads a buffer's 32-bit words over a texture. Word `w` is
/// in channel `w % channels` and plane `w / channels % planes` of texel `w / words()`. One fragment
/// writes one texel, so more planes let it compute more results.
///
/// Whatever the host writes or reads has the default format. Other devices know no other.
struct TexelFormat {
  int channels = 4;  // 1, 2 or 4.
  int planes = 1;

  int words() const { return channels * planes; }
  auto operator<=>(const TexelFormat&) const = default;
};

}  // namespace weft
