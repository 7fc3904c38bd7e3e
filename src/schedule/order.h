#pragma once

#include "schedule/schedule.h"

namespace weft::schedule {

/// Lets results overwrite the inputs donated to them, and moves each such kernel after all readers
/// of the old value. Where no order works, the result keeps a buffer of its own.
void order_for_donations(Schedule& schedule, const ir::Graph& graph);

}  // namespace weft::schedule
