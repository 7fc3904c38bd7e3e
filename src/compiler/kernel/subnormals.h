// Float32 subnormals, which most GPUs read and write as zero. These functions work on the bits
// instead.
#pragma once

#include "compiler/kernel/expr.h"

namespace weft::kernel {

/// What becomes of a subnormal operand or result of a sum, a product, a quotient or an exponential.
/// Gradual underflow takes ten times the instructions. All other ops always honour subnormals.
enum class Underflow : uint8_t { Flush, Gradual };

/// Scaled by two to this power, every subnormal is a normal number.
constexpr int kSubnormalShift = 32;

/// False for zero.
Expr is_subnormal(const Expr& x);
/// `x * 2^kSubnormalShift`, for an `x` below 2^95.
Expr scale_up(const Expr& x);
/// `x * 2^-kSubnormalShift`, rounded to a subnormal where it must be.
Expr scale_down(const Expr& x);
/// A subnormal becomes a normal number of its sign that is nearly as small.
Expr nudge_to_normal(const Expr& x);

/// These add and multiply with gradual underflow.
Expr add_gradually(const Expr& a, const Expr& b, const Expr& flushed_sum);
Expr multiply_gradually(const Expr& a, const Expr& b, const Expr& flushed_product);

}  // namespace weft::kernel
