// Inlines a subgraph: `outputs` with `operands[i]` in place of Input i, of the same type and shape.
#pragma once

#include "graph/ir/node.h"

namespace weft::ir {

Values instantiate(const Values& outputs, const Values& operands);

}  // namespace weft::ir
