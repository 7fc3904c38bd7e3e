#include <weft/kernel.h>

#include "base/error.h"
#include "tensor/state.h"

namespace weft {
namespace {

/// `ceil_div` that does not overflow for any count.
int64_t groups_for(int64_t count, int64_t size) { return count == 0 ? 0 : (count - 1) / size + 1; }

}  // namespace

Extent workgroup_count(const Extent& threads, const Extent& workgroup_size) {
  const auto along = [](int64_t count, int64_t size) {
    if (count < 0 || size < 1) {
      fail(ErrorKind::InvalidArgument,
           "workgroup_count: {} threads cannot be divided into workgroups of {}", count, size);
    }
    return groups_for(count, size);
  };
  return {along(threads.x, workgroup_size.x), along(threads.y, workgroup_size.y),
          along(threads.z, workgroup_size.z)};
}

Extent fold_workgroups(int64_t workgroups, const Device& device) {
  const int64_t limit = detail::engine_of(device).target().max_workgroups_per_axis;
  if (workgroups >= 0 && workgroups <= limit) return {workgroups};
  const int64_t z = groups_for(workgroups, limit * limit);
  if (workgroups < 0 || z > limit) {
    fail(ErrorKind::InvalidArgument,
         "fold_workgroups: {} workgroups cannot be spread over three axes of at most {}",
         workgroups, limit);
  }
  // Equal parts leave the fewest spare workgroups.
  const int64_t plane = groups_for(workgroups, z);
  const int64_t y = groups_for(plane, limit);
  return {groups_for(plane, y), y, z};
}

}  // namespace weft
