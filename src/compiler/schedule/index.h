// Index propagation: a view is a map from its coordinates to those of its input.
#pragma once

#include "graph/ir/node.h"

namespace weft::schedule {

/// Where in input number `piece` the element of `view` at `at` lies. For Pad and Concat, that may
/// be outside the input.
Dims input_coordinates(const ir::Node& view, const Dims& at, size_t piece = 0);

/// Where the input's element at `at` lies in `view`, which is a Reshape or a Permute.
Dims output_coordinates(const ir::Node& view, const Dims& at);

/// Whether the expressions are too large to take through another view. They can double in size with
/// each reshape of a transposed value.
bool is_unwieldy(const Dims& coordinates);

/// A coordinate symbol for each axis of a kernel's domain.
Dims domain_coordinates(const Dims& domain);

/// `coordinates`, which are in terms of the domain's symbols, at the point `at` of the domain.
Dims place(const Dims& coordinates, const Dims& at);

}  // namespace weft::schedule
