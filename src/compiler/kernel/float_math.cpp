#include "compiler/kernel/float_math.h"

#include <algorithm>
#include <bit>
#include <limits>
#include <numbers>

#include "base/error.h"
#include "compiler/kernel/builder.h"
#include "compiler/kernel/wide_integer.h"

namespace weft::kernel {
namespace {

using ir::Op;

constexpr uint32_t kInfinityBits = 0x7f800000;
constexpr int kFractionBits = 23;
constexpr double kNan = std::numeric_limits<double>::quiet_NaN();
constexpr double kInfinity = std::numeric_limits<double>::infinity();

Expr bits_of(const Expr& x) { return bitcast(x, Base::U32); }
Expr floor(const Expr& x) { return unary(Operation::Floor, x); }

/// Coefficients are in order of rising powers.
Expr polynomial(const Expr& x, std::initializer_list<double> coefficients) {
  auto coefficient = std::rbegin(coefficients);
  Expr sum = x.builder().number(x.type(), *coefficient);
  while (++coefficient != std::rend(coefficients)) sum = fma(sum, x, *coefficient);
  return sum;
}

/// A finite, normal float's magnitude is `significand * 2^(exponent - 150)`.
struct Parts {
  Expr significand;
  Expr exponent;
};

Parts parts_of(const Expr& x) {
  constexpr uint32_t kLeadingOne = 1U << kFractionBits;
  return {(bits_of(x) & (kLeadingOne - 1)) | kLeadingOne, magnitude_bits(x) >> kFractionBits};
}

/// Corrects `estimate`, which is `a / b` to a few units in the last place, by `gain` times its
/// error. Results that are representable become exact, which a later floor or cast relies on. The
/// residual is taken in integers, since drivers simplify `a - a / b * b` to zero.
Expr refine_quotient(const Expr& estimate, const Expr& a, const Expr& b, double gain) {
  const Parts dividend = parts_of(a);
  const Parts divisor = parts_of(b);
  const Parts quotient = parts_of(estimate);
  // The high bits cancel, so the low word holds all of it.
  const Expr shift = dividend.exponent + 150 - divisor.exponent - quotient.exponent;
  const Expr residual =
      (dividend.significand << (shift & 31)) - quotient.significand * divisor.significand;
  const Expr units = convert(bitcast(residual, Base::I32), Base::F32) * gain /
                     convert(divisor.significand, Base::F32);
  const Expr unit =
      bitcast((bits_of(estimate) & (kSignBit | kInfinityBits)) - (kFractionBits << kFractionBits),
              Base::F32);
  // A finite estimate that is not tiny implies finite operands.
  const Expr applies = (quotient.exponent - (kFractionBits + 1) < 254 - kFractionBits) &
                       (min(dividend.exponent, divisor.exponent) != 0);
  return select(applies, fma(units, unit, estimate), estimate);
}

/// Unlike `x < 0`, this holds for a negative subnormal. It also does for a NaN with that sign.
Expr is_below_zero(const Expr& x) { return bits_of(x) > kSignBit; }

Expr scale_up_if(const Expr& condition, const Expr& x) { return select(condition, scale_up(x), x); }

Expr divide(const Expr& a, const Expr& b, Underflow underflow = Underflow::Flush) {
  constexpr double kScale = uint64_t{1} << kSubnormalShift;
  const bool is_gradual = underflow == Underflow::Gradual;
  // A subnormal quotient needs a small dividend, and cannot come from a tiny divisor.
  const Expr may_underflow = (magnitude_bits(a) < std::bit_cast<uint32_t>(8.0F)) &
                             (magnitude_bits(b) > std::bit_cast<uint32_t>(0x1p-90F));
  const Expr raises_a = is_gradual ? is_subnormal(a) | may_underflow : is_subnormal(a);
  const Expr raises_b = is_subnormal(b);
  const Expr dividend = scale_up_if(raises_a, a);
  const Expr divisor = scale_up_if(raises_b, b);
  const Expr quotient = refine_quotient(dividend / divisor, dividend, divisor, 1);
  const Expr lowered = is_gradual ? scale_down(quotient) : quotient * (1 / kScale);
  return select(raises_a == raises_b, quotient, select(raises_a, lowered, quotient * kScale));
}

Expr square_root(const Expr& x) {
  const Expr square = scale_up_if(is_subnormal(x), x);
  const Expr estimate = unary(Operation::Sqrt, square);
  const Expr root = refine_quotient(estimate, square, estimate, 0.5);
  return select(is_below_zero(x), kNan,
                select(is_subnormal(x), root * (1.0 / (1 << kSubnormalShift / 2)), root));
}

Expr exponential(const Expr& x, Underflow underflow) {
  if (underflow == Underflow::Flush) return select(is_nan(x), x, exp(x));
  const Expr is_tiny = x < -80;
  const Expr value = exp(select(is_tiny, x + kSubnormalShift * std::numbers::ln2, x));
  return select(is_nan(x), x, select(is_tiny, scale_down(value), value));
}

/// The built-in bounds only its absolute error near one, so a series takes over there. It is
/// undefined unless `x` is positive and finite.
Expr logarithm(const Expr& x) {
  const Expr s = (x - 1) / (x + 1);
  const Expr series = s * polynomial(s * s, {2, 2.0 / 3, 2.0 / 5, 2.0 / 7, 2.0 / 9});
  const Expr scaled = unary(Operation::Log, scale_up_if(is_subnormal(x), x));
  const Expr far = select(is_subnormal(x), scaled - kSubnormalShift * std::numbers::ln2, scaled);
  const Expr usual = select(abs(x - 1) < 0.3, series, far);
  const Expr value = select(magnitude_bits(x) == 0, -kInfinity, select(is_finite(x), usual, x));
  return select(is_below_zero(x), kNan, value);
}

/// The built-in overflows to NaN on some drivers. The polynomial is a Chebyshev fit.
Expr hyperbolic_tangent(const Expr& x) {
  const Expr near = x * polynomial(x * x, {1, -0.333332599, 0.133311141, -0.0537201077,
                                           0.0205881915, -0.00565713518});
  const Expr far = with_sign_of(1 - 2 / (exp(2 * min(abs(x), 20)) + 1), x);
  return select((abs(x) < 0.625) | is_nan(x), near, far);
}

/// Fits of erf(x) / x up to one, and of log(1 - erf(x)) beyond.
Expr error_function(const Expr& x) {
  const Expr near = x * polynomial(x * x, {1.12837917, -0.376126267, 0.112835947, -0.026854212,
                                           0.00518908743, -0.00080168643, 7.87587511e-05});
  const Expr log_tail =
      polynomial(min(abs(x), 4), {-0.000685039062, -1.125725, -0.64035724, -0.10123296,
                                  0.0209646817, -0.00273539555, 0.00016537711});
  return select((abs(x) < 1) | is_nan(x), near, with_sign_of(1 - exp(log_tail), x));
}

/// The fractional part of `|x| / 2 pi` in 64 bits, for |x| >= 1/2. Integers keep it accurate for
/// any x, and beyond the reach of a compiler that reorders float arithmetic.
Wide turns_of(const Expr& x) {
  constexpr std::array<uint32_t, 7> kInverseTwoPi{0,          0x28be60db, 0x9391054a, 0x7f09d5f4,
                                                  0x7d4d3770, 0x36d8a566, 0x4f10e410};
  const auto [significand, exponent] = parts_of(x);
  const Expr last_bit = exponent - 119;  // Of those that multiply to whole turns.
  const auto word = [&](size_t offset) {
    Expr chosen = x.builder().literal({Base::U32}, kInverseTwoPi.at(offset));
    for (size_t i = 1; i + 2 < kInverseTwoPi.size(); ++i) {
      chosen = select((last_bit >> 5) == i, kInverseTwoPi.at(offset + i), chosen);
    }
    return chosen;
  };
  const Expr shift = ~last_bit & 31;
  const Wide kept{funnel_right({word(2), word(1)}, shift), funnel_right({word(1), word(0)}, shift)};
  return multiply(widen(significand), kept);
}

/// sin(|x| + quarter_turns * pi / 2). The built-ins promise only 11 bits, and only up to pi.
Expr sine(const Expr& x, int quarter_turns) {
  const Wide turns = turns_of(x);
  const Expr small = abs(x) < 0.75;
  const Expr nearest = (turns.high + (1U << 29)) >> 30;
  const Expr rest = signed_wide_to_rough_float({turns.low, turns.high - (nearest << 30)});
  const Expr r = select(small, abs(x), rest * (2 * std::numbers::pi / kTwoTo32 / kTwoTo32));
  const Expr quadrant = select(small, 0, nearest) + quarter_turns;
  const Expr odd = r * polynomial(r * r, {1, -1.0 / 6, 1.0 / 120, -1.0 / 5040, 1.0 / 362880});
  const Expr even = polynomial(r * r, {1, -1.0 / 2, 1.0 / 24, -1.0 / 720, 1.0 / 40320});
  const Expr value = select((quadrant & 1) == 0, odd, even);
  return select(is_finite(x), select((quadrant & 2) == 0, value, -value), kNan);
}

/// Exact, by long division of the significands, eight bits a step.
Expr remainder(const Expr& a, const Expr& b) {
  Builder& builder = a.builder();
  const int lanes = std::max(a.type().lanes, b.type().lanes);
  // The exponents are those of the scaled operands, so that subnormals have one too.
  const auto scaled_parts = [](const Expr& x) {
    const Parts parts = parts_of(scale_up_if(is_subnormal(x), x));
    return Parts{parts.significand,
                 select(is_subnormal(x), parts.exponent, parts.exponent + kSubnormalShift)};
  };
  const Parts dividend = scaled_parts(a);
  const Parts divisor = scaled_parts(b);
  const MemoryRef rest = builder.variable(dividend.significand % divisor.significand);
  const MemoryRef bits = builder.variable(splat(dividend.exponent - divisor.exponent, lanes));
  builder.loop(35, [&](const Dim& /*step*/) {
    const Expr left = builder.load(bits);
    builder.assign(rest, (builder.load(rest) << min(left, 8)) % divisor.significand);
    builder.assign(bits, left - min(left, 8));
  });
  const Expr fraction = convert(builder.load(rest), Base::F32) * (1.0 / (1U << kFractionBits));
  const auto times_power = [&](const Expr& field) {
    return fraction * bitcast(field << kFractionBits, Base::F32);
  };
  const Expr size =
      select(divisor.exponent < 2 * kSubnormalShift, scale_down(times_power(divisor.exponent)),
             times_power(divisor.exponent - kSubnormalShift));
  const Expr value = select(magnitude_bits(a) < magnitude_bits(b), a, with_sign_of(size, a));
  return select(is_finite(a) & ~is_nan(b) & (magnitude_bits(b) != 0), value, kNan);
}

/// The built-in is undefined for bases that are not positive, and inexact for whole powers.
Expr power(const Expr& x, const Expr& y) {
  constexpr int kSquarings = 6;
  const Expr size = bitcast(magnitude_bits(x), Base::F32);
  const Expr is_whole = (floor(y) == y) & ~is_subnormal(y);
  const Expr count = convert(min(abs(y), 1 << kSquarings), Base::U32);
  Expr product = x.builder().number({Base::F32}, 1);
  Expr square = size;
  for (int bit = 0; bit < kSquarings; ++bit, square = square * square) {
    product = select((count & (1 << bit)) != 0, product * square, product);
  }
  const Expr whole = select(y < 0, divide(x.builder().number({Base::F32}, 1), product), product);
  const Expr general = select(y == 0.5, square_root(size), exp(y * logarithm(size)));
  const Expr by_squaring = is_whole & (count < (1 << kSquarings)) & ~is_subnormal(x);
  const Expr result = select(size == 1, 1, select(by_squaring, whole, general));
  const Expr is_odd = is_whole & (floor(y * 0.5) != y * 0.5);
  const Expr undefined = is_nan(x) | is_nan(y) | (is_below_zero(x) & is_finite(x) & ~is_whole);
  const Expr is_one = (magnitude_bits(y) == 0) | (bits_of(x) == std::bit_cast<uint32_t>(1.0F));
  return select(is_one, 1,
                select(undefined, kNan, select(is_odd, with_sign_of(result, x), result)));
}

/// Drivers fold `x * 0` and `x - x` to zero, `x / x` to one and `x / 0` to anything, which loses
/// NaNs and infinities. This optimisation barrier returns `x` in a form that they cannot analyse.
Expr opaque(const Expr& x) { return bitcast(bits_of(x) ^ x.builder().unknown_zero(), Base::F32); }
Expr opaque_if_zero(const Expr& x) { return magnitude_bits(x).literal() == 0U ? opaque(x) : x; }

/// Drivers also reassociate sums and products. Around a mask's constant, `score + (1 - keep) *
/// huge` would become `(score + huge) - keep * huge`, in which nothing is left of the score.
Expr opaque_beside_huge(const Expr& x, const Expr& neighbour) {
  constexpr auto kHuge = std::bit_cast<uint32_t>(8192.0F);
  return magnitude_bits(neighbour).literal() >= kHuge ? opaque(x) : x;
}

/// Whether `x` is a sum or a difference, apart from its sign and the order of its lanes.
bool is_sum(const Expr& x) {
  const Expression& expression = x.builder().expression(x.id());
  switch (expression.operation) {
    case Operation::Add:
    case Operation::Sub: return true;
    case Operation::Neg:
    case Operation::Splat:
    case Operation::Extract:
    case Operation::Compose:
      return std::ranges::any_of(expression.operands, [&](ExprId operand) {
        return operand != kNoExpr && is_sum({&x.builder(), operand});
      });
    default: return false;
  }
}

/// The huge value may also come from a tensor. Fragment shader compilers reassociate the most, so
/// there every sum is made opaque to its user.
Expr opaque_if_sum(const Expr& x) {
  return !x.builder().target().has_compute && is_sum(x) ? opaque(x) : x;
}

/// Min or Max. Floats are ordered as their bits are, unless both are negative.
Expr extremum(Op op, const Expr& a, const Expr& b) {
  const Expr x = bitcast(a, Base::I32);
  const Expr y = bitcast(b, Base::I32);
  const Expr are_negative = (x < 0) & (y < 0);
  const Expr bits = op == Op::Max ? select(are_negative, min(x, y), max(x, y))
                                  : select(are_negative, max(x, y), min(x, y));
  return select(is_nan(a), a, select(is_nan(b), b, bitcast(bits, Base::F32)));
}

/// Equal, Less or LessEqual.
Expr compare(Op op, const Expr& a, const Expr& b) {
  // Against a normal constant, a flushed subnormal compares as it should.
  const bool as_floats = std::ranges::any_of(std::array{a, b}, [](const Expr& x) {
    return magnitude_bits(x).literal() > 1U << kFractionBits;
  });
  const auto key = [&](const Expr& x) {
    const Expr size = bitcast(magnitude_bits(x), Base::I32);
    return as_floats ? x : select(bits_of(x) < kSignBit, size, -size);
  };
  const Expr x = key(a);
  const Expr y = key(b);
  return (op == Op::Equal ? x == y : (op == Op::Less ? x < y : x <= y)) & ~(is_nan(a) | is_nan(b));
}

}  // namespace

Expr magnitude_bits(const Expr& x) { return bits_of(x) & ~kSignBit; }
Expr is_nan(const Expr& x) { return magnitude_bits(x) > kInfinityBits; }
Expr is_finite(const Expr& x) { return magnitude_bits(x) < kInfinityBits; }

Expr with_sign_of(const Expr& size, const Expr& x) {
  return bitcast(bits_of(size) | (bits_of(x) & kSignBit), Base::F32);
}

Expr compute_float(Op op, const Expr& a, const Expr& b, Underflow underflow) {
  const bool is_gradual = underflow == Underflow::Gradual;
  const auto negated = [](const Expr& x) { return bitcast(bits_of(x) ^ kSignBit, Base::F32); };
  const auto distinct_b = [&] { return a.id() == b.id() ? opaque(b) : b; };
  const auto sum = [&](const Expr& x) {
    const Expr flushed = opaque_beside_huge(opaque_beside_huge(x, a), b);
    return is_gradual ? add_gradually(a, op == Op::Add ? b : negated(b), flushed) : flushed;
  };
  const auto factor = [](const Expr& x, const Expr& other) {
    return opaque_beside_huge(opaque_if_sum(opaque_if_zero(x)), other);
  };
  switch (op) {
    case Op::Neg: return negated(opaque_if_sum(a));
    case Op::Abs: return bitcast(magnitude_bits(a), Base::F32);
    case Op::Exp: return exponential(a, underflow);
    case Op::Log: return logarithm(a);
    case Op::Sqrt: return square_root(a);
    case Op::Sin: return bitcast(bits_of(sine(a, 0)) ^ (bits_of(a) & kSignBit), Base::F32);
    case Op::Cos: return sine(a, 1);
    case Op::Tanh: return hyperbolic_tangent(a);
    case Op::Erf: return error_function(a);
    case Op::Floor: return floor(nudge_to_normal(a));
    case Op::Ceil: return unary(Operation::Ceil, nudge_to_normal(a));
    case Op::Round: return unary(Operation::Round, a);
    case Op::IsNan: return is_nan(a);
    case Op::Add: return sum(opaque_if_sum(a) + opaque_if_sum(b));
    case Op::Sub: return sum(opaque_if_sum(a) - opaque_if_sum(distinct_b()));
    case Op::Mul: {
      const Expr flushed = factor(a, b) * factor(b, a);
      return is_gradual ? multiply_gradually(a, b, flushed) : flushed;
    }
    case Op::Div: return divide(opaque_if_zero(a), opaque_if_zero(distinct_b()), underflow);
    case Op::Rem: return remainder(a, b);
    case Op::Pow: return power(a, b);
    case Op::Min:
    case Op::Max: return extremum(op, a, b);
    case Op::Equal:
    case Op::Less:
    case Op::LessEqual: return compare(op, a, b);
    default: internal_error("not an op on floats");
  }
}

Expr float_to_word(const Expr& x, bool is_signed) {
  const double limit = is_signed ? kTwoTo32 / 2 : kTwoTo32;
  const Expr word = convert(max(x, is_signed ? -limit : 0), is_signed ? Base::I32 : Base::U32);
  return select(is_nan(x), 0, select(x >= limit, limit - 1, word));
}

Expr encode_short_float(const Expr& x, DType dtype) {
  const Expr size = magnitude_bits(x);
  const Expr sign = (bits_of(x) >> 16) & 0x8000;
  const auto round_off = [](const Expr& bits, int dropped) {
    return (bits + ((1 << (dropped - 1)) - 1) + ((bits >> dropped) & 1)) >> dropped;
  };
  if (dtype == DType::BF16) return select(is_nan(x), 0x7fc0, sign | round_off(size, 16));
  constexpr uint32_t kBiasDifference = (127 - 15) << kFractionBits;
  const Expr normal = min(round_off(size - kBiasDifference, 13), 0x7c00);
  const Expr subnormal = convert(unary(Operation::Round, abs(x) * (1 << 24)), Base::U32);
  const Expr is_subnormal = size < kBiasDifference + (1U << kFractionBits);
  return select(is_nan(x), 0x7e00, sign | select(is_subnormal, subnormal, normal));
}

Expr decode_short_float(const Expr& bits, DType dtype) {
  if (dtype == DType::BF16) return bitcast(bits << 16, Base::F32);
  if (bits.type().lanes == 1) return unpack_half(bits, 0);
  return compose_lanes([&](int i) { return unpack_half(bits[i], 0); });
}

}  // namespace weft::kernel
