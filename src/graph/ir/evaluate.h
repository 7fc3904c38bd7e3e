// Evaluates an elementwise op on scalars, giving the type `result`. This defines the ops' meaning.
#pragma once

#include <span>

#include "base/scalar.h"
#include "graph/ir/op.h"

namespace weft::ir {

Scalar evaluate(Op op, DType result, std::span<const Scalar> operands);

}  // namespace weft::ir
