// Float ops where the shader languages' own are missing, inexact, or undefined at the edges.
#pragma once

#include "base/dtype.h"
#include "compiler/kernel/subnormals.h"
#include "graph/ir/op.h"

namespace weft::kernel {

constexpr uint32_t kSignBit = 0x80000000;

/// An elementwise op on F32. A unary op ignores `b`.
Expr compute_float(ir::Op op, const Expr& a, const Expr& b, Underflow underflow);

/// The bits without the sign. Tests on these survive compilers that assume NaN away.
Expr magnitude_bits(const Expr& x);
Expr is_nan(const Expr& x);
Expr is_finite(const Expr& x);
/// `size`, a non-negative F32 or its bits, as an F32 with the sign of `x`.
Expr with_sign_of(const Expr& size, const Expr& x);

/// Truncates and saturates. NaN gives zero.
Expr float_to_word(const Expr& x, bool is_signed);

/// Between F32 and the bits of F16 or BF16, in the low half of a U32. Rounds to nearest even.
Expr encode_short_float(const Expr& x, DType dtype);
Expr decode_short_float(const Expr& bits, DType dtype);

}  // namespace weft::kernel
