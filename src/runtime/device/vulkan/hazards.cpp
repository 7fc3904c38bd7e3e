#include "runtime/device/vulkan/hazards.h"

#include <algorithm>

namespace weft::device::vulkan {
namespace {

bool conflict(const Access& a, const Access& b) {
  if (a.sets_flag && b.sets_flag) return false;
  return a.buffer == b.buffer && (a.writes || b.writes) && a.offset < b.offset + b.size &&
         b.offset < a.offset + a.size;
}

}  // namespace

bool Hazards::needs_barrier(std::span<const Access> command) {
  // A barrier now and then costs nothing, and keeps the search short.
  constexpr size_t kMaxAccesses = 1024;
  const bool needed =
      since_barrier_.size() > kMaxAccesses ||
      std::ranges::find_first_of(since_barrier_, command, conflict) != since_barrier_.end();
  if (needed) clear();
  since_barrier_.insert(since_barrier_.end(), command.begin(), command.end());
  return needed;
}

}  // namespace weft::device::vulkan
