#pragma once

#include "graph/ir/node.h"

namespace weft::ir {

/// Bounds on a node's elements, from those of its inputs. They let int64 be computed in 32 bits.
Interval infer_range(const Node& node);

}  // namespace weft::ir
