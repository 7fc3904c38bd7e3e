// 64-bit integer arithmetic on pairs of U32 words, lane by lane.
#pragma once

#include "kernel/expr.h"

namespace weft::kernel {

constexpr double kTwoTo32 = 4294967296.0;

struct Wide {
  Expr low;
  Expr high;
};

Wide add(const Wide& a, const Wide& b);
Wide subtract(const Wide& a, const Wide& b);
Wide negate(const Wide& a);
Wide magnitude(const Wide& a);
Wide multiply(const Wide& a, const Wide& b);
Expr less(const Wide& a, const Wide& b, bool is_signed);
Wide shift_left(const Wide& a, const Wide& count);
Wide shift_right(const Wide& a, const Wide& count, bool is_signed);

/// Truncating. Both are zero for a zero divisor.
struct WideDivision {
  Wide quotient;
  Wide remainder;
};
WideDivision divide(const Wide& a, const Wide& b, bool is_signed);

/// Rounds to nearest even.
Expr wide_to_float(const Wide& a, bool is_signed);
/// Cheaper, and may be a unit in the last place off.
Expr signed_wide_to_rough_float(const Wide& a);
/// Truncates and saturates. NaN gives zero.
Wide float_to_wide(const Expr& x, bool is_signed);

/// Bits `count` to `count + 31` of the pair, for a count below 32.
Expr funnel_right(const Wide& a, const Expr& count);

}  // namespace weft::kernel
