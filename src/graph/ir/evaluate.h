#pragma once

#include <span>

#include "base/scalar.h"
#include "graph/ir/op.h"

namespace weft::ir {

/// One element of an elementwise op, as a value of type `result`. This defines what the ops mean.
Scalar evaluate(Op op, DType result, std::span<const Scalar> operands);

}  // namespace weft::ir
