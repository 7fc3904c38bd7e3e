#include "runtime/device/device.h"

#include <algorithm>
#include <bit>

#include "base/math.h"

namespace weft::device {

int64_t size_class(int64_t bytes) {
  constexpr int64_t kSmallest = 256;
  constexpr int64_t kLargestSmall = 16 << 10;
  const auto size = static_cast<uint64_t>(std::max(bytes, kSmallest));
  if (bytes <= kLargestSmall) return static_cast<int64_t>(std::bit_ceil(size));
  return round_up(bytes, static_cast<int64_t>(std::bit_floor(size) / 16));
}

}  // namespace weft::device
