#include "kernel/wide_integer.h"

#include "kernel/builder.h"
#include "kernel/float_math.h"

namespace weft::kernel {
namespace {

Expr word(const Expr& like, uint32_t bits) { return like.builder().literal({Base::U32}, bits); }
Expr as_bit(const Expr& condition) { return convert(condition, Base::U32); }
Expr is_negative(const Wide& a) { return bitcast(a.high, Base::I32) < 0; }

Wide choose(const Expr& condition, const Wide& a, const Wide& b) {
  return {select(condition, a.low, b.low), select(condition, a.high, b.high)};
}

/// The high word of the product of two words.
Expr multiply_high(const Expr& a, const Expr& b) {
  const Expr a0 = a & 0xffff;
  const Expr b0 = b & 0xffff;
  const Expr first = (a >> 16) * b0 + ((a0 * b0) >> 16);
  const Expr second = a0 * (b >> 16) + (first & 0xffff);
  return (a >> 16) * (b >> 16) + (first >> 16) + (second >> 16);
}

/// Long division, a bit a step. The dividend's bits leave `quotient` as the quotient's enter.
WideDivision divide_unsigned(const Wide& a, const Wide& b) {
  Builder& builder = a.low.builder();
  const int lanes = (a.low | a.high | b.low | b.high).type().lanes;
  const auto variable = [&](const Expr& initial) {
    return builder.variable(splat(initial, lanes));
  };
  const std::array words{variable(a.low), variable(a.high), variable(word(a.low, 0)),
                         variable(word(a.low, 0))};
  const auto state = [&] {
    return WideDivision{{builder.load(words[0]), builder.load(words[1])},
                        {builder.load(words[2]), builder.load(words[3])}};
  };
  builder.loop(64, [&](const Dim& /*step*/) {
    const auto [quotient, remainder] = state();
    const auto shift_in = [](const Expr& x, const Expr& below) { return (x << 1) | (below >> 31); };
    const Wide raised{shift_in(remainder.low, quotient.high),
                      shift_in(remainder.high, remainder.low)};
    const Expr fits = is_negative(remainder) | ~less(raised, b, false);
    const Wide rest = choose(fits, subtract(raised, b), raised);
    builder.assign(words[0], (quotient.low << 1) | as_bit(fits));
    builder.assign(words[1], shift_in(quotient.high, quotient.low));
    builder.assign(words[2], rest.low);
    builder.assign(words[3], rest.high);
  });
  return state();
}

}  // namespace

Wide add(const Wide& a, const Wide& b) {
  const Expr low = a.low + b.low;
  return {low, a.high + b.high + as_bit(low < a.low)};
}

Wide subtract(const Wide& a, const Wide& b) {
  return {a.low - b.low, a.high - b.high - as_bit(a.low < b.low)};
}

Wide negate(const Wide& a) { return subtract({word(a.low, 0), word(a.low, 0)}, a); }
Wide magnitude(const Wide& a) { return choose(is_negative(a), negate(a), a); }

Wide multiply(const Wide& a, const Wide& b) {
  return {a.low * b.low, multiply_high(a.low, b.low) + a.low * b.high + a.high * b.low};
}

Expr less(const Wide& a, const Wide& b, bool is_signed) {
  const Base base = is_signed ? Base::I32 : Base::U32;
  return (bitcast(a.high, base) < bitcast(b.high, base)) | ((a.high == b.high) & (a.low < b.low));
}

Expr funnel_right(const Wide& a, const Expr& count) {
  // Two shifts, since one by 32 is undefined.
  return (a.low >> count) | ((a.high << 1) << (31 - count));
}

Wide shift_left(const Wide& a, const Wide& count) {
  const Expr bits = count.low & 31;
  const Expr zero = word(bits, 0);
  const Expr low = a.low << bits;
  const Expr high = (a.high << bits) | ((a.low >> 1) >> (31 - bits));
  return choose((count.high == 0) & (count.low < 64),
                choose(count.low < 32, {low, high}, {zero, low}), {zero, zero});
}

Wide shift_right(const Wide& a, const Wide& count, bool is_signed) {
  const Expr bits = count.low & 31;
  const Expr top = bitcast(a.high, is_signed ? Base::I32 : Base::U32);
  const Expr fill = is_signed ? bitcast(top >> 31, Base::U32) : word(bits, 0);
  const Expr high = bitcast(top >> bits, Base::U32);
  return choose((count.high == 0) & (count.low < 64),
                choose(count.low < 32, {funnel_right(a, bits), high}, {high, fill}), {fill, fill});
}

WideDivision divide(const Wide& a, const Wide& b, bool is_signed) {
  auto [quotient, remainder] =
      is_signed ? divide_unsigned(magnitude(a), magnitude(b)) : divide_unsigned(a, b);
  if (is_signed) {
    quotient = choose(is_negative(a) != is_negative(b), negate(quotient), quotient);
    remainder = choose(is_negative(a), negate(remainder), remainder);
  }
  const Expr by_zero = (b.low | b.high) == 0;
  const Wide zero{word(a.low, 0), word(a.low, 0)};
  return {choose(by_zero, zero, quotient), choose(by_zero, zero, remainder)};
}

Expr wide_to_float(const Wide& a, bool is_signed) {
  const Wide size = is_signed ? magnitude(a) : a;
  // The leading word is rounded once, with its last bit set if any that was shifted out is.
  const Expr exponent = bitcast(convert(size.high | 1, Base::F32), Base::U32) >> 23;
  const Expr shift = min(exponent - 126, 32);
  const Expr leading = (size.high << (32 - shift)) | ((size.low >> 1) >> (shift - 1)) |
                       as_bit((size.low << (32 - shift)) != 0);
  const Expr scaled = convert(leading, Base::F32) * bitcast((shift + 127) << 23, Base::F32);
  const Expr value = select(size.high == 0, convert(size.low, Base::F32), scaled);
  return is_signed ? select(is_negative(a), -value, value) : value;
}

Expr signed_wide_to_rough_float(const Wide& a) {
  const Wide size = magnitude(a);
  const Expr value = fma(convert(size.high, Base::F32), kTwoTo32, convert(size.low, Base::F32));
  return select(is_negative(a), -value, value);
}

Wide float_to_wide(const Expr& x, bool is_signed) {
  const Expr size = select(is_nan(x), 0, is_signed ? abs(x) : max(x, 0));
  const Expr high = unary(Operation::Floor, size * (1 / kTwoTo32));
  const Wide exact{convert(fma(high, -kTwoTo32, size), Base::U32), convert(high, Base::U32)};
  const Wide highest{word(x, ~0U), word(x, is_signed ? ~0U >> 1 : ~0U)};
  const Expr too_large = size >= kTwoTo32 * kTwoTo32 / (is_signed ? 2 : 1);
  if (!is_signed) return choose(too_large, highest, exact);
  const Wide lowest{~highest.low, ~highest.high};
  return choose(too_large, choose(x < 0, lowest, highest), choose(x < 0, negate(exact), exact));
}

}  // namespace weft::kernel
