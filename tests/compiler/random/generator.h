#pragma once

#include "support/arguments.h"

namespace weft::testing {

struct RandomGraph {
  Arguments arguments;
  ir::Graph graph;
  /// For each output; see Conditioning.
  std::vector<double> tolerances;
};

/// A small graph of any ops and types, with shared values, several outputs, donations, and sizes
/// that may be odd, zero or symbolic. All of its values are exact or well conditioned.
RandomGraph random_graph(uint64_t seed);

}  // namespace weft::testing
