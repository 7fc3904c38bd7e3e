// Key-value caches that grow in place.
#pragma once

#include "graph/ir/graph.h"

namespace weft::ops {

/// An input and an output that are now one buffer, with room to spare along `axis`.
struct Growth {
  ir::Donation carried;
  int axis;
  Dim length;  // Of the output, as the graph had it.
  Dim spare;   // A new symbol, which caches of one length share; zero if the length is fixed.
};

/// Finds the outputs among `carried` that only add to their input, and makes each of them an update
/// in place.
std::vector<Growth> grow_in_place(ir::Graph& graph, std::span<const ir::Donation> carried);

}  // namespace weft::ops
