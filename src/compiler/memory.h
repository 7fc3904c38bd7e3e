// Memory planning: liveness analysis, and the buffer that each stored value gets.
#pragma once

#include "base/plan.h"
#include "compiler/schedule/schedule.h"

namespace weft::compiler {

struct MemoryPlan {
  std::vector<plan::Slot> slots;
  ir::NodeMap<int> slot_of;  // For every value that is loaded, stored or returned.
  Dims live_bytes;           // During each item.
};

/// Gives each value a whole buffer. Intermediates whose live ranges do not overlap share one.
MemoryPlan plan_memory(const schedule::Schedule& schedule);

}  // namespace weft::compiler
