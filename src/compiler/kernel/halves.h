// Float16 values, two to a word.
#pragma once

#include "compiler/kernel/expr.h"

namespace weft::kernel {

/// Two F32 scalars, rounded to nearest even, in the low and the high half of a U32. Values that
/// were just unpacked from a word give that word back, so copying halves converts nothing.
Expr pack_halves(const Expr& low, const Expr& high);

}  // namespace weft::kernel
