// IEEE 754 binary64 inside a kernel, as a pair of U32 words. Sums and products use the device's
// doubles where it has them; all else is emulated with integers.
#pragma once

#include <algorithm>

#include "base/dtype.h"
#include "compiler/kernel/wide_integer.h"
#include "graph/ir/op.h"

namespace weft::kernel {

/// Arithmetic is correctly rounded, subnormals included, so all devices give the same bits.
struct Double {
  Expr low;
  Expr high;

  static Double of(Builder& builder, double value);
  /// A literal in the same kernel.
  Double like(double value) const { return of(low.builder(), value); }

  int lanes() const { return std::max(low.type().lanes, high.type().lanes); }
  Expr is_negative() const;  // By the sign bit, so also for -0.
  Expr is_zero() const;
  Expr is_finite() const;
  Expr is_nan() const;
};

/// A finite number: `significand * 2^exponent`, negated if `sign` has its top bit set.
struct Unpacked {
  Expr sign;
  Expr exponent;  // I32.
  Wide significand;
};

Unpacked unpack(const Double& x);
/// Shifts the significand's leading one up to bit `top`.
Unpacked normalise(const Unpacked& x, int top);
/// Rounds to nearest even. An inexact significand has at least 55 bits, the last of them set.
Double pack(const Unpacked& x);

Double select(const Expr& condition, const Double& if_true, const Double& if_false);
Double abs(const Double& x);
Double copy_sign(const Double& size, const Double& sign);
Double operator-(const Double& x);

/// These three are false for NaN.
Expr operator==(const Double& a, const Double& b);
Expr operator<(const Double& a, const Double& b);
Expr operator<=(const Double& a, const Double& b);

Double operator+(const Double& a, const Double& b);
inline Double operator-(const Double& a, const Double& b) { return a + -b; }
Double operator*(const Double& a, const Double& b);
Double operator/(const Double& a, const Double& b);
Double sqrt(const Double& x);
Double fmod(const Double& a, const Double& b);
/// `x * 2^power`, for a finite `x` and an I32 `power`.
Double ldexp(const Double& x, const Expr& power);
/// `mode` is Floor, Ceil or Round.
Double round_to_whole(const Double& x, ir::Op mode);

// The elementary functions, which no shader language has for doubles, are not correctly rounded.
// Each is within a few units in the last place; `pow` is within 1e-12 of its value.
Double exp(const Double& x);
Double log(const Double& x);
Double sin(const Double& x);
Double cos(const Double& x);
Double tanh(const Double& x);
Double erf(const Double& x);
Double pow(const Double& x, const Double& y);

Double double_from_float(const Expr& x);
Double double_from_integer(const Wide& x, bool is_signed);
/// Rounds once, to F32, F16 or BF16, and gives the value as F32.
Expr double_to_float(const Double& x, DType dtype);
/// Truncates, and saturates at the range of `bits` bits. NaN gives zero.
Wide double_to_integer(const Double& x, int bits, bool is_signed);

}  // namespace weft::kernel
