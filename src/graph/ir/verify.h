#pragma once

#include "graph/ir/graph.h"

namespace weft::ir {

/// Throws an internal error unless each node is what its checked constructor makes of its inputs.
void verify(const Graph& graph);

}  // namespace weft::ir
