#pragma once

#include <weft/precision.h>

#include <string>
#include <vector>

#include "graph/ir/graph.h"

namespace weft::compiler {

/// What a Folded leaf holds.
struct Fold {
  ir::Value value;
  /// Set if the value was rounded to float16: a gather within it whose index is out of range
  /// wherever an element is too large for that, and what the error then says.
  ir::Value range_check;
  std::string complaint;
};

/// Replaces the subgraphs that depend on weights alone by Folded leaves, and lists them in `folds`
/// by the leaves' numbers. What would take more memory than its weights stays in the graph.
/// With Precision::F16, a weight that may be rounded is folded to float16, and read through a cast.
ir::Graph fold_constants(const ir::Graph& graph, Precision precision, std::vector<Fold>& folds);

}  // namespace weft::compiler
