// Hazard tracking: finds where a sequence of commands needs barriers. Commands between two barriers
// may overlap.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace weft::device::vulkan {

/// Bytes of a buffer that a command reads, or may write.
struct Access {
  uint64_t buffer;
  int64_t offset;
  int64_t size;
  bool writes;
  /// Whether the command only sets a flag. The order of two such writes does not matter.
  bool sets_flag = false;
};

class Hazards {
 public:
  /// Takes the next command, and says whether a barrier must come before it: whether it shares
  /// bytes with a command since the last barrier, and one of the two writes them.
  bool needs_barrier(std::span<const Access> command);
  /// Notes a barrier that was recorded for another reason.
  void clear() { since_barrier_.clear(); }

 private:
  std::vector<Access> since_barrier_;
};

}  // namespace weft::device::vulkan
