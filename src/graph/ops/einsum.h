// NumPy's einsum, as a matmul for each pair of operands from left to right.
#pragma once

#include "graph/ops/ops.h"

namespace weft::ops {

Value einsum(std::string_view text, const Values& values);

}  // namespace weft::ops
