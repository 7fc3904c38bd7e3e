#pragma once

#include "compiler/kernel/expr.h"

namespace weft::kernel {

/// The U32 `x` as an F32. A field of up to four bits, cut from a word by constant shifts and masks,
/// takes one integer instruction: those run at half rate, and limit a product with 4-bit weights.
Expr unsigned_to_float(const Expr& x);

}  // namespace weft::kernel
