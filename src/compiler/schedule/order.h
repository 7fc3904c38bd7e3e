// In-place updates: which outputs alias an input's buffer, and the kernel order that allows it.
#pragma once

#include "compiler/schedule/schedule.h"

namespace weft::schedule {

/// Lets results overwrite the inputs donated to them, and moves each such kernel after all readers
/// of the old value. Where no order works, the result keeps a buffer of its own.
void order_for_donations(Schedule& schedule, const ir::Graph& graph);

/// Lets an intermediate overwrite one that its kernel is the last to read, as a residual sum can.
void overwrite_dead_intermediates(Schedule& schedule);

/// A reduction's kernel cannot overwrite a donated input that it reads along its rows, or that is
/// read together with its other results. Gives such updates kernels of their own for the next try
/// at fusion, and returns whether there were any.
bool isolate_blocked_updates(const Schedule& schedule, const ir::Graph& graph,
                             ir::NodeSet& isolated);

}  // namespace weft::schedule
