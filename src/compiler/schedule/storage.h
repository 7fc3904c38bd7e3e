#pragma once

#include "compiler/schedule/schedule.h"

namespace weft::schedule {

/// What must lie in row-major buffers, whatever fusion would like.
struct RequiredStorage {
  std::vector<Result> results;  // For each graph output.
  ir::NodeMap<Result> custom_inputs;
  ir::NodeSet holders;  // Of those, of Materialise nodes, and the outputs of users' shaders.
};

/// A reshape, or a contiguous slice at an offset that the target can bind, needs no buffer of its
/// own: it is a part of its source's.
RequiredStorage find_required_storage(const ir::Graph& graph, const ir::Values& order,
                                      const Target& target);

}  // namespace weft::schedule
