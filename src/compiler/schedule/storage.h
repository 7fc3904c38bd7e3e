// Finds the buffers that graph outputs, Materialise nodes and custom kernels require.
#pragma once

#include "compiler/schedule/schedule.h"

namespace weft::schedule {

/// The values that must be stored in row-major buffers, whatever fusion would prefer.
struct RequiredStorage {
  std::vector<Result> results;  // For each graph output.
  ir::NodeMap<Result> custom_inputs;
  ir::NodeSet holders;  // The buffers of both, of Materialise nodes and of custom outputs.
};

/// A reshape, or a contiguous slice at an offset that the target can bind, needs no buffer of its
/// own: it is a part of its source's.
RequiredStorage find_required_storage(const ir::Graph& graph, const ir::Values& order,
                                      const Target& target);

}  // namespace weft::schedule
