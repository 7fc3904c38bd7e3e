// Constant folding: subgraphs that depend on weights alone are computed once, at load.
#pragma once

#include <weft/precision.h>

#include <string>
#include <vector>

#include "graph/ir/graph.h"

namespace weft::compiler {

/// A folded constant: the subgraph whose value a Folded leaf holds.
struct Fold {
  ir::Value value;
  /// Set if the value was rounded to float16. `range_check` is a gather inside the subgraph whose
  /// index is out of range wherever an element overflows, and `error_message` reports that.
  ir::Value range_check;
  std::string error_message;
};

/// Replaces the subgraphs that depend on weights alone by Folded leaves, and lists them in `folds`
/// by the leaves' numbers. A subgraph whose value is larger than its weights stays in the graph.
/// With Precision::F16, a weight that may be rounded is folded to float16, and read through a cast.
ir::Graph fold_constants(const ir::Graph& graph, Precision precision, std::vector<Fold>& folds);

}  // namespace weft::compiler
