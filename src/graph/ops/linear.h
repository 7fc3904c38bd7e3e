// Rewrites that rest on the linearity of convolution and matmul.
#pragma once

#include "graph/ir/graph.h"
#include "graph/ir/pattern.h"

namespace weft::ops {

/// Folds a scale and shift of each channel, such as a batch norm, into the convolution before it.
const std::vector<ir::Rule>& convolution_folding_rules();

/// Horizontal fusion: joins the matmuls of one value with several weight matrices, as in
/// attention's query, key and value projections, into one wider matmul.
ir::Graph merge_sibling_matmuls(const ir::Graph& graph);

}  // namespace weft::ops
