// The correctly rounded arithmetic of Doubles.
#include <limits>

#include "compiler/kernel/builder.h"
#include "compiler/kernel/double.h"
#include "compiler/kernel/float_math.h"

namespace weft::kernel {
namespace {

/// Where a normal number's significand has its leading one.
constexpr int kLeadingBit = 52;
/// How many bits a step of long division gives. Float32 must estimate that many, with some to
/// spare.
constexpr int kDigitBits = 14;

Double nan_like(const Double& x) { return x.like(std::numeric_limits<double>::quiet_NaN()); }

Double infinity_with(const Expr& sign) {
  const Double positive = Double::of(sign.builder(), std::numeric_limits<double>::infinity());
  return {positive.low, positive.high | sign};
}

/// One instruction of the device, lane by lane.
Double on_device(Operation operation, const Double& a, const Double& b) {
  const auto lane = [&](int i) {
    return a.low.builder().emit({operation,
                                 {Base::U32, 2},
                                 {a.low[i].id(), a.high[i].id(), b.low[i].id(), b.high[i].id()}});
  };
  if (std::max(a.lanes(), b.lanes()) == 1) return {lane(0)[0], lane(0)[1]};
  return {compose_lanes([&](int i) { return lane(i)[0]; }),
          compose_lanes([&](int i) { return lane(i)[1]; })};
}

Wide with_sticky_bit(const Wide& x, const Wide& rest) {
  return {x.low | min(rest.low | rest.high, 1), x.high};
}

/// The whole part of `numerator * 2^bits / denominator`, or a little less: the margin covers
/// float32's errors, so that no remainder is negative.
Expr estimate_digit(const Wide& numerator, const Wide& denominator, const Expr& bits) {
  constexpr double kMargin = 1 - 0x1p-17;
  const Expr scale = convert(bits.builder().literal({Base::U32}, 1) << bits, Base::F32) * kMargin;
  return convert(wide_to_rough_float(numerator) * scale / wide_to_rough_float(denominator),
                 Base::U32);
}

/// Appends `bits` bits to the quotient. The remainder stays below twice the divisor, so the
/// products may wrap.
WideDivision division_step(const WideDivision& state, const Wide& divisor, const Expr& bits) {
  const Wide digit = widen(estimate_digit(state.remainder, divisor, bits));
  return {add(shift_left(state.quotient, bits), digit),
          subtract(shift_left(state.remainder, bits), multiply(divisor, digit))};
}

/// Corrects the underestimate: adds one to the quotient if the remainder is at least `cost`.
WideDivision correct_last_digit(const WideDivision& state, const Wide& cost) {
  const Expr has_room = ~less(state.remainder, cost, false);
  return {add(state.quotient, widen(convert(has_room, Base::U32))),
          select(has_room, subtract(state.remainder, cost), state.remainder)};
}

}  // namespace

Double operator+(const Double& a, const Double& b) {
  if (a.low.builder().target().has_float64) return on_device(Operation::AddDoubles, a, b);
  constexpr int kGuardBits = 10;
  const Expr b_is_larger = less({a.low, abs(a).high}, {b.low, abs(b).high}, false);
  const Double larger = select(b_is_larger, b, a);
  const Double smaller = select(b_is_larger, a, b);
  const Unpacked x = unpack(larger);
  const Unpacked y = unpack(smaller);
  const Wide first = shift_left(x.significand, kGuardBits);
  const Wide second = shift_right_sticky(shift_left(y.significand, kGuardBits),
                                         bitcast(x.exponent - y.exponent, Base::U32));
  const Expr cancels = x.sign != y.sign;
  const Wide sum = select(cancels, subtract(first, second), add(first, second));
  const Expr sign = select(is_zero(sum), x.sign & y.sign, x.sign);
  return select(larger.is_finite(), pack({sign, x.exponent - kGuardBits, sum}),
                select(cancels & ~smaller.is_finite(), nan_like(a), larger));
}

Double operator*(const Double& a, const Double& b) {
  if (a.low.builder().target().has_float64) return on_device(Operation::MultiplyDoubles, a, b);
  const Unpacked x = normalise(unpack(a), 63);
  const Unpacked y = normalise(unpack(b), 63);
  const std::vector<Expr> product = multiply_words(
      std::array{x.significand.low, x.significand.high}, y.significand, /*result_words=*/4);
  const Expr sign = x.sign ^ y.sign;
  const Double finite = pack({sign, x.exponent + y.exponent + 64,
                              with_sticky_bit({product[2], product[3]}, {product[0], product[1]})});
  const Expr is_undefined = a.is_nan() | b.is_nan() | a.is_zero() | b.is_zero();
  return select(a.is_finite() & b.is_finite(), finite,
                select(is_undefined, nan_like(a), infinity_with(sign)));
}

// Vulkan does not promise that a device's own division and square root are correctly rounded.
Double operator/(const Double& a, const Double& b) {
  constexpr int kDigits = 4;
  Builder& builder = a.low.builder();
  const Unpacked x = normalise(unpack(a), kLeadingBit);
  const Unpacked y = normalise(unpack(b), kLeadingBit);
  WideDivision state{wide_literal(builder, 0), x.significand};
  for (int i = 0; i < kDigits; ++i) {
    state = division_step(state, y.significand, builder.literal({Base::U32}, kDigitBits));
  }
  state = correct_last_digit(state, y.significand);
  const Expr sign = x.sign ^ y.sign;
  const Double finite = pack({sign, x.exponent - y.exponent - kDigits * kDigitBits,
                              with_sticky_bit(state.quotient, state.remainder)});
  const Double value = select(b.is_zero() | ~a.is_finite(), infinity_with(sign),
                              select(b.is_finite(), finite, {sign & 0, sign}));
  const Expr is_undefined =
      a.is_nan() | b.is_nan() | (a.is_zero() & b.is_zero()) | ~(a.is_finite() | b.is_finite());
  return select(is_undefined, nan_like(a), value);
}

Double sqrt(const Double& x) {
  Builder& builder = x.low.builder();
  const Unpacked parts = normalise(unpack(x), kLeadingBit);
  const Wide square = shift_left(parts.significand, bitcast(parts.exponent & 1, Base::U32));
  constexpr double kMargin = 1 - 0x1p-19;
  Wide root =
      widen(convert(unary(Operation::Sqrt, wide_to_rough_float(square)) * kMargin, Base::U32));
  Wide rest = subtract(square, multiply(root, root));
  Expr exponent = parts.exponent >> 1;
  // The schoolbook method: a digit d takes (2 * root + d) * d from the rest.
  for (const int bits : {10, 10, 9}) {
    const Wide digit = widen(estimate_digit(rest, root, builder.literal({Base::U32}, bits - 1)));
    const Wide before = shift_left(root, bits);
    root = add(before, digit);
    rest = subtract(shift_left(rest, 2 * bits), multiply(add(before, root), digit));
    exponent = exponent - bits;
  }
  const auto [exact, left] =
      correct_last_digit({root, rest}, add(shift_left(root, 1), wide_literal(builder, 1)));
  const Double value =
      select(x.is_finite(), pack({parts.sign, exponent, with_sticky_bit(exact, left)}), x);
  return select(x.is_zero(), x, select(x.is_negative(), nan_like(x), value));
}

Double fmod(const Double& a, const Double& b) {
  constexpr int kWidestExponentGap = 1023 + 1074;
  Builder& builder = a.low.builder();
  const Unpacked x = normalise(unpack(a), kLeadingBit);
  const Unpacked y = normalise(unpack(b), kLeadingBit);
  const Expr gap = bitcast(x.exponent - y.exponent, Base::U32);
  const Wide zero = wide_literal(builder, 0);
  const int lanes = std::max(a.lanes(), b.lanes());
  const PairVariable rest(x.significand, lanes);
  const MemoryRef bits_left = builder.variable(splat(gap, lanes));
  builder.loop(kWidestExponentGap / kDigitBits + 1, [&](const Dim& /*step*/) {
    const Expr left = builder.load(bits_left);
    const Expr bits = min(left, kDigitBits);
    rest.assign(division_step({zero, rest.load()}, y.significand, bits).remainder);
    builder.assign(bits_left, left - bits);
  });
  const Wide size = correct_last_digit({zero, rest.load()}, y.significand).remainder;
  const Double value = select(abs(a) < abs(b), a, pack({x.sign, y.exponent, size}));
  return select(a.is_finite() & ~b.is_nan() & ~b.is_zero(), value, nan_like(a));
}

}  // namespace weft::kernel
