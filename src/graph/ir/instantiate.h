#pragma once

#include "graph/ir/node.h"

namespace weft::ir {

/// `outputs` with `operands[i]` in place of Input number i, whose type and shape it has.
Values instantiate(const Values& outputs, const Values& operands);

}  // namespace weft::ir
