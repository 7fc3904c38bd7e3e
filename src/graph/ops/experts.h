// A mixture of experts. Each token goes to k experts, and the tokens of an expert are grouped into
// tiles, so that a layer is one batched product whose weights are gathered by tile (a grouped
// GEMM). No shape depends on the routing, and nothing is read back.
#pragma once

#include <functional>

#include "graph/ops/ops.h"

namespace weft::ops {

/// Each token's experts and their routing weights, both [tokens, k].
struct Routes {
  Value experts;
  Value shares;
};

/// Takes `x` [tiles, rows, inputs] through the experts that the int32 `expert_of_tile` lists.
using ExpertNetwork = std::function<Value(const Value& x, const Value& expert_of_tile)>;

/// For each row of `tokens`, the weighted sum of its experts' results.
Value mix_experts(const Value& tokens, const Routes& routes, const Dim& experts,
                  const ExpertNetwork& network);

}  // namespace weft::ops
