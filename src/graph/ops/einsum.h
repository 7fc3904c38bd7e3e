#pragma once

#include "graph/ops/ops.h"

namespace weft::ops {

/// NumPy's einsum, as a matmul for each pair of operands from left to right.
Value einsum(std::string_view text, const Values& values);

}  // namespace weft::ops
