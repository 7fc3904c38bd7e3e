#include "runtime/device/vulkan/free_list.h"

#include "base/math.h"

namespace weft::device::vulkan {

std::optional<int64_t> FreeList::take(int64_t size, int64_t alignment) {
  const auto length = [](auto gap) { return gap->second - gap->first; };
  auto best = gaps_.end();
  for (auto gap = gaps_.begin(); gap != gaps_.end(); ++gap) {
    if (round_up(gap->first, alignment) + size > gap->second) continue;
    if (best == gaps_.end() || length(gap) < length(best)) best = gap;
  }
  if (best == gaps_.end()) return std::nullopt;

  const auto [start, end] = *best;
  const int64_t offset = round_up(start, alignment);
  gaps_.erase(best);
  if (start < offset) gaps_.emplace(start, offset);
  if (offset + size < end) gaps_.emplace(offset + size, end);
  taken_ += size;
  return offset;
}

void FreeList::give_back(int64_t offset, int64_t size) {
  taken_ -= size;
  int64_t end = offset + size;
  if (const auto following = gaps_.extract(end)) end = following.mapped();
  const auto next = gaps_.lower_bound(offset);
  if (next != gaps_.begin() && std::prev(next)->second == offset) offset = std::prev(next)->first;
  gaps_[offset] = end;
}

}  // namespace weft::device::vulkan
