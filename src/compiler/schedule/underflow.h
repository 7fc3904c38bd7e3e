// Where float32 arithmetic must underflow gradually. GPUs flush subnormals to zero, which elsewhere
// changes a result by less than 1.2e-38 and is not worth the instructions to prevent.
#pragma once

#include "graph/ir/graph.h"

namespace weft::schedule {

/// The elementwise nodes that lead to a logarithm, which tells 1e-45 from zero, and those with a
/// constant that is subnormal or that would lift a subnormal to a sizeable number. `order` is
/// topological.
ir::NodeSet find_gradual_underflow(const ir::Values& order);

}  // namespace weft::schedule
