#pragma once

#include "ir/graph.h"

namespace weft::compile {

/// Replaces the subgraphs that depend on weights alone by Folded leaves, and lists them in `folded`
/// by the leaves' numbers. What would take more memory than its weights stays in the graph.
ir::Graph fold_constants(const ir::Graph& graph, ir::Values& folded);

}  // namespace weft::compile
