#include "compiler/kernel/wide_integer.h"

#include "compiler/kernel/float_math.h"

namespace weft::kernel {
namespace {

Expr word(const Expr& like, uint32_t bits) { return like.builder().literal({Base::U32}, bits); }
Expr as_bit(const Expr& condition) { return convert(condition, Base::U32); }
Expr is_negative(const Wide& a) { return bitcast(a.high, Base::I32) < 0; }

Wide as_count(const Wide& a, const Operand& count) {
  return widen(count.expr ? count.expr : a.low.builder().number({Base::U32}, count.number));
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
  const PairVariable quotient(a, lanes);
  const PairVariable remainder(wide_literal(builder, 0), lanes);
  builder.loop(64, [&](const Dim& /*step*/) {
    const auto shift_in = [](const Wide& x, const Expr& bit) {
      return Wide{(x.low << 1) | bit, (x.high << 1) | (x.low >> 31)};
    };
    const Wide bits = quotient.load();
    const Wide rest = remainder.load();
    const Wide raised = shift_in(rest, bits.high >> 31);
    const Expr fits = is_negative(rest) | ~less(raised, b, false);
    quotient.assign(shift_in(bits, as_bit(fits)));
    remainder.assign(select(fits, subtract(raised, b), raised));
  });
  return {quotient.load(), remainder.load()};
}

}  // namespace

Wide wide_literal(Builder& builder, uint64_t value) {
  return {builder.literal({Base::U32}, static_cast<uint32_t>(value)),
          builder.literal({Base::U32}, static_cast<uint32_t>(value >> 32))};
}

Wide select(const Expr& condition, const Wide& if_true, const Wide& if_false) {
  return {select(condition, if_true.low, if_false.low),
          select(condition, if_true.high, if_false.high)};
}

Expr is_zero(const Wide& a) { return (a.low | a.high) == 0; }

Wide add(const Wide& a, const Wide& b) {
  const Expr low = a.low + b.low;
  if (low.id() == a.low.id()) return {low, a.high + b.high};
  return {low, a.high + b.high + as_bit(low < a.low)};
}

Wide subtract(const Wide& a, const Wide& b) {
  return {a.low - b.low, a.high - b.high - as_bit(a.low < b.low)};
}

Wide negate(const Wide& a) { return subtract(wide_literal(a.low.builder(), 0), a); }
Wide magnitude(const Wide& a) { return select(is_negative(a), negate(a), a); }

Wide multiply(const Wide& a, const Wide& b) {
  return {a.low * b.low, multiply_high(a.low, b.low) + a.low * b.high + a.high * b.low};
}

std::vector<Expr> multiply_words(std::span<const Expr> a, const Wide& b, size_t result_words) {
  std::vector<Expr> product(a.size() + 2, word(b.low, 0));
  for (size_t j = 0; j < 2; ++j) {
    const Expr& factor = j == 0 ? b.low : b.high;
    Expr carry = word(factor, 0);
    for (size_t i = 0; i < a.size(); ++i) {
      const Wide term{a[i] * factor, multiply_high(a[i], factor)};
      const Wide sum = add(add(term, widen(product[i + j])), widen(carry));
      product[i + j] = sum.low;
      carry = sum.high;
    }
    product[a.size() + j] = carry;
  }
  product.resize(result_words);
  return product;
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
  return select((count.high == 0) & (count.low < 64),
                select(count.low < 32, Wide{low, high}, {zero, low}), {zero, zero});
}

Wide shift_right(const Wide& a, const Wide& count, bool is_signed) {
  const Expr bits = count.low & 31;
  const Expr top = bitcast(a.high, is_signed ? Base::I32 : Base::U32);
  const Expr fill = is_signed ? bitcast(top >> 31, Base::U32) : word(bits, 0);
  const Expr high = bitcast(top >> bits, Base::U32);
  return select((count.high == 0) & (count.low < 64),
                select(count.low < 32, Wide{funnel_right(a, bits), high}, {high, fill}),
                {fill, fill});
}

Wide shift_left(const Wide& a, const Operand& count) { return shift_left(a, as_count(a, count)); }

Wide shift_right(const Wide& a, const Operand& count) {
  return shift_right(a, as_count(a, count), false);
}

Wide shift_right_sticky(const Wide& a, const Expr& count) {
  const Wide kept = shift_right(a, count);
  const Wide back = shift_left(kept, count);
  return {kept.low | min((back.low ^ a.low) | (back.high ^ a.high), 1), kept.high};
}

Expr leading_one(const Wide& a) {
  const Expr top = select(a.high == 0, a.low, a.high);
  // GLSL ES 3.0 cannot count zeros. With the next bit cleared, no conversion rounds up to a power.
  const Expr field = bitcast(convert((top & ~(top >> 1)) | 1, Base::F32), Base::U32) >> 23;
  return field - 127 + min(a.high, 1) * 32;
}

WideDivision divide(const Wide& a, const Wide& b, bool is_signed) {
  auto [quotient, remainder] =
      is_signed ? divide_unsigned(magnitude(a), magnitude(b)) : divide_unsigned(a, b);
  if (is_signed) {
    quotient = select(is_negative(a) != is_negative(b), negate(quotient), quotient);
    remainder = select(is_negative(a), negate(remainder), remainder);
  }
  const Expr by_zero = is_zero(b);
  const Wide zero = wide_literal(a.low.builder(), 0);
  return {select(by_zero, zero, quotient), select(by_zero, zero, remainder)};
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

Expr wide_to_rough_float(const Wide& a) {
  return fma(convert(a.high, Base::F32), kTwoTo32, convert(a.low, Base::F32));
}

Expr signed_wide_to_rough_float(const Wide& a) {
  const Expr value = wide_to_rough_float(magnitude(a));
  return select(is_negative(a), -value, value);
}

Wide float_to_wide(const Expr& x, bool is_signed) {
  const Expr size = select(is_nan(x), 0, is_signed ? abs(x) : max(x, 0));
  const Expr high = unary(Operation::Floor, size * (1 / kTwoTo32));
  const Wide exact{convert(fma(high, -kTwoTo32, size), Base::U32), convert(high, Base::U32)};
  const Wide highest{word(x, ~0U), word(x, is_signed ? ~0U >> 1 : ~0U)};
  const Expr too_large = size >= kTwoTo32 * kTwoTo32 / (is_signed ? 2 : 1);
  if (!is_signed) return select(too_large, highest, exact);
  const Wide lowest{~highest.low, ~highest.high};
  return select(too_large, select(x < 0, lowest, highest), select(x < 0, negate(exact), exact));
}

}  // namespace weft::kernel
