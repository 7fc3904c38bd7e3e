#pragma once

#include "support/arguments.h"

namespace weft::testing {

struct RandomGraph {
  Arguments arguments;
  ir::Graph graph;
};

/// A small graph of views, arithmetic, reductions and composites, with shared values, several
/// outputs, donations and symbolic sizes. Its floats stay small enough to compare closely.
RandomGraph random_graph(uint64_t seed);

}  // namespace weft::testing
