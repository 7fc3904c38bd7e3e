// The IR verifier. It throws an internal error unless each node has the type and shape that its
// checked constructor would give it.
#pragma once

#include "graph/ir/graph.h"

namespace weft::ir {

void verify(const Graph& graph);

}  // namespace weft::ir
