#include "base/sort.h"

#include <algorithm>
#include <numeric>

namespace weft {

std::vector<size_t> sorted_positions(size_t count,
                                     const std::function<bool(size_t, size_t)>& is_before) {
  std::vector<size_t> positions(count);
  std::iota(positions.begin(), positions.end(), 0);
  std::ranges::stable_sort(positions, is_before);
  return positions;
}

}  // namespace weft
