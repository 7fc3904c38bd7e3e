// 64-bit integer arithmetic on pairs of U32 words, lane by lane.
#pragma once

#include <span>

#include "compiler/kernel/builder.h"

namespace weft::kernel {

constexpr double kTwoTo32 = 4294967296.0;

struct Wide {
  Expr low;
  Expr high;
};

Wide wide_literal(Builder& builder, uint64_t value);
/// A U32 as a pair.
inline Wide widen(const Expr& word) { return {word, word & 0}; }
Wide select(const Expr& condition, const Wide& if_true, const Wide& if_false);
Expr is_zero(const Wide& a);

Wide add(const Wide& a, const Wide& b);
Wide subtract(const Wide& a, const Wide& b);
Wide negate(const Wide& a);
Wide magnitude(const Wide& a);
Wide multiply(const Wide& a, const Wide& b);
Expr less(const Wide& a, const Wide& b, bool is_signed);
Wide shift_left(const Wide& a, const Wide& count);
Wide shift_right(const Wide& a, const Wide& count, bool is_signed);
/// Unsigned, by a U32 count.
Wide shift_left(const Wide& a, const Operand& count);
Wide shift_right(const Wide& a, const Operand& count);
/// Also sets the last bit if any that was shifted out is set, for a rounding to come.
Wide shift_right_sticky(const Wide& a, const Expr& count);
/// The place of the highest bit that is set, or zero if none is.
Expr leading_one(const Wide& a);

/// The low words of the product of `a` and `b`. Words are listed from the least significant.
std::vector<Expr> multiply_words(std::span<const Expr> a, const Wide& b, size_t result_words);

/// Truncating. Both are zero for a zero divisor.
struct WideDivision {
  Wide quotient;
  Wide remainder;
};
WideDivision divide(const Wide& a, const Wide& b, bool is_signed);

/// Rounds to nearest even.
Expr wide_to_float(const Wide& a, bool is_signed);
/// Cheaper, and may be a unit in the last place off.
Expr wide_to_rough_float(const Wide& a);
Expr signed_wide_to_rough_float(const Wide& a);
/// Truncates and saturates. NaN gives zero.
Wide float_to_wide(const Expr& x, bool is_signed);

/// Bits `count` to `count + 31` of the pair, for a count below 32.
Expr funnel_right(const Wide& a, const Expr& count);

/// A variable that carries a Wide or a Double through a loop.
template <typename Pair>
class PairVariable {
 public:
  PairVariable(const Pair& initial, int lanes)
      : builder_(initial.low.builder()),
        low_(builder_.variable(splat(initial.low, lanes))),
        high_(builder_.variable(splat(initial.high, lanes))) {}

  Pair load() const { return {builder_.load(low_), builder_.load(high_)}; }
  void assign(const Pair& value) const {
    builder_.assign(low_, value.low);
    builder_.assign(high_, value.high);
  }

 private:
  Builder& builder_;
  MemoryRef low_;
  MemoryRef high_;
};

}  // namespace weft::kernel
