// Reverse-mode autodiff, from graph to graph.
#pragma once

#include "graph/ir/node.h"

namespace weft::ops::gradient {

/// The cotangent of each of `variables`, which are leaves, given one for each of `outputs`. A zero
/// cotangent is null. Throws if a cotangent reaches an op that has no derivative.
ir::Values backpropagate(const ir::Values& outputs, const ir::Values& cotangents,
                         const ir::Values& variables);

}  // namespace weft::ops::gradient
