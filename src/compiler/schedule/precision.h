// Which float32 values are kept in 16 bits. The graph does not change, and kernels compute in
// float32 all the same: only loads and stores differ.
#pragma once

#include "compiler/schedule/schedule.h"

namespace weft::schedule {

/// The least value that float16 cannot hold, even rounded.
constexpr float kRoundsToInfinity = 65520;

/// The float32 nodes that Precision::F16 may round: those that a matmul or an attention reads
/// through views alone, and embedding tables. Masks and angles are never among them. `order` is a
/// lowered graph, in topological order.
ir::NodeSet find_roundable(const ir::Values& order);

/// Whether the node is a cast to a float type of more bits, which takes no instruction.
bool is_widening(const ir::Node& node);

/// Stores in 16 bits the intermediates that are `roundable`, or were widened from 16 bits.
void narrow_intermediates(Schedule& schedule, const ir::NodeSet& roundable);

}  // namespace weft::schedule
