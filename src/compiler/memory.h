#pragma once

#include "base/plan.h"
#include "compiler/schedule/schedule.h"

namespace weft::compiler {

struct MemoryPlan {
  std::vector<plan::Slot> slots;
  ir::NodeMap<int> slot_of;  // For every value that is loaded, stored or returned.
  Dims live_bytes;           // During each item.
};

/// Gives each value a whole buffer. Intermediates share one if their lives do not overlap.
MemoryPlan plan_memory(const schedule::Schedule& schedule);

}  // namespace weft::compiler
