// A view as a map from its coordinates to those of its input.
#pragma once

#include "graph/ir/node.h"

namespace weft::ir {

/// Where in input number `piece` the element of `view` at `at` lies. For Pad and Concat, that may
/// be outside the input.
Dims input_coordinates(const ir::Node& view, const Dims& at, size_t piece = 0);

/// Where the input's element at `at` lies in `view`, which is a Reshape or a Permute.
Dims output_coordinates(const ir::Node& view, const Dims& at);

}  // namespace weft::ir
