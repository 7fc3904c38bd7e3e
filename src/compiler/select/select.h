// Algorithm selection: the one pass that decides how each matmul, convolution, attention,
// reduction, scan, sort and scatter is computed. It leaves only nodes that have a kernel template.
#pragma once

#include "compiler/select/choice.h"
#include "graph/ir/pattern.h"

namespace weft::selection {

/// A rule for each op that has algorithms. Dequantise is not among them, so that the matmuls and
/// reductions that read it can still see it.
std::vector<ir::Rule> rules(const Target& target, const Options& options);

}  // namespace weft::selection
