// The format of a Double: its fields, its order, rounding, and conversions.
#include "compiler/kernel/double.h"

#include <bit>
#include <limits>

#include "compiler/kernel/builder.h"
#include "compiler/kernel/float_math.h"

namespace weft::kernel {
namespace {

struct BinaryFormat {
  int fraction_bits;
  int exponent_bits;

  int bias() const { return (1 << (exponent_bits - 1)) - 1; }
  /// The exponent field of infinities and NaNs.
  int top_field() const { return (1 << exponent_bits) - 1; }
};

constexpr BinaryFormat kBinary64{52, 11};
constexpr BinaryFormat kBinary32{23, 8};
constexpr BinaryFormat kBinary16{10, 5};
constexpr BinaryFormat kBrainFloat{7, 8};

constexpr uint32_t kInfinityHighWord = 0x7ff00000;

Wide magnitude_of(const Double& x) { return {x.low, x.high & ~kSignBit}; }
Expr signed_word(const Expr& like, int value) { return like.builder().number({Base::I32}, value); }

/// `leading` is the word that has the sign and the exponent, and `fraction_bits` of the fraction.
Unpacked unpack_leading_word(const Expr& leading, int fraction_bits, BinaryFormat format) {
  const Expr field = (leading & ~kSignBit) >> fraction_bits;
  const Expr fraction = leading & ((1U << fraction_bits) - 1);
  return {leading & kSignBit,
          bitcast(max(field, 1), Base::I32) - (format.bias() + format.fraction_bits),
          widen(fraction | (min(field, 1) << fraction_bits))};
}

/// Drops the two last bits, to nearest even.
Wide round_off_two_bits(const Wide& x) {
  return shift_right(add(x, widen(((x.low >> 2) & 1) + 1)), 2);
}

/// The bits of the magnitude that is nearest to `x` in `format`.
Wide round_to_format(const Unpacked& x, BinaryFormat format) {
  constexpr int kTop = 63;
  const Unpacked normal = normalise(x, kTop);
  const Expr field = normal.exponent + (kTop + format.bias());
  const Expr dropped = max(1 - field, 0) + (kTop - 2 - format.fraction_bits);
  const Wide rounded =
      round_off_two_bits(shift_right_sticky(normal.significand, bitcast(dropped, Base::U32)));
  const auto as_field = [&](const Expr& value) {
    return shift_left(widen(bitcast(value, Base::U32)), format.fraction_bits);
  };
  // The leading one, and any carry out of rounding, add to the exponent field.
  const Wide bits = select(field < format.top_field(), add(as_field(max(field - 1, 0)), rounded),
                           as_field(signed_word(field, format.top_field())));
  return select(is_zero(x.significand), x.significand, bits);
}

/// An integer that has the order of the numbers. Both zeros give zero.
Wide order_key(const Double& x) {
  return select(x.is_negative(), negate(magnitude_of(x)), magnitude_of(x));
}

Expr are_ordered(const Double& a, const Double& b) { return ~(a.is_nan() | b.is_nan()); }

}  // namespace

Double Double::of(Builder& builder, double value) {
  const Wide bits = wide_literal(builder, std::bit_cast<uint64_t>(value));
  return {bits.low, bits.high};
}

Expr Double::is_negative() const { return high >= kSignBit; }
Expr Double::is_zero() const { return kernel::is_zero(magnitude_of(*this)); }
Expr Double::is_finite() const { return (high & ~kSignBit) < kInfinityHighWord; }
Expr Double::is_nan() const { return ((high & ~kSignBit) | min(low, 1)) > kInfinityHighWord; }

Unpacked unpack(const Double& x) {
  Unpacked parts = unpack_leading_word(x.high, kBinary64.fraction_bits - 32, kBinary64);
  parts.significand = {x.low, parts.significand.low};
  return parts;
}

Unpacked normalise(const Unpacked& x, int top) {
  const Expr shift = top - leading_one(x.significand);
  return {x.sign, x.exponent - bitcast(shift, Base::I32), shift_left(x.significand, shift)};
}

Double pack(const Unpacked& x) {
  const Wide size = round_to_format(x, kBinary64);
  return {size.low, size.high | x.sign};
}

Double select(const Expr& condition, const Double& if_true, const Double& if_false) {
  return {select(condition, if_true.low, if_false.low),
          select(condition, if_true.high, if_false.high)};
}

Double abs(const Double& x) { return {x.low, x.high & ~kSignBit}; }
Double operator-(const Double& x) { return {x.low, x.high ^ kSignBit}; }

Double copy_sign(const Double& size, const Double& sign) {
  return {size.low, (size.high & ~kSignBit) | (sign.high & kSignBit)};
}

Expr operator==(const Double& a, const Double& b) {
  return ((a.low == b.low) & (a.high == b.high) & ~a.is_nan()) | (a.is_zero() & b.is_zero());
}

Expr operator<(const Double& a, const Double& b) {
  return less(order_key(a), order_key(b), true) & are_ordered(a, b);
}

Expr operator<=(const Double& a, const Double& b) {
  return ~less(order_key(b), order_key(a), true) & are_ordered(a, b);
}

Double ldexp(const Double& x, const Expr& power) {
  Unpacked parts = unpack(x);
  parts.exponent = parts.exponent + power;
  return pack(parts);
}

Double round_to_whole(const Double& x, ir::Op mode) {
  const auto [sign, exponent, significand] = unpack(x);
  const Wide quarters =
      shift_right_sticky(shift_left(significand, 2), bitcast(-exponent, Base::U32));
  const Expr goes_outwards = mode == ir::Op::Floor ? x.is_negative() : ~x.is_negative();
  const Wide whole =
      mode == ir::Op::Round
          ? round_off_two_bits(quarters)
          : shift_right(add(quarters, widen(convert(goes_outwards, Base::U32) * 3)), 2);
  return select(exponent < 0, pack({sign, signed_word(sign, 0), whole}), x);
}

Double double_from_float(const Expr& x) {
  const Double finite =
      pack(unpack_leading_word(bitcast(x, Base::U32), kBinary32.fraction_bits, kBinary32));
  const Double beyond = select(is_nan(x), finite.like(std::numeric_limits<double>::quiet_NaN()),
                               finite.like(std::numeric_limits<double>::infinity()));
  return select(is_finite(x), finite, copy_sign(beyond, finite));
}

Double double_from_integer(const Wide& x, bool is_signed) {
  return pack(
      {x.high & (is_signed ? kSignBit : 0), signed_word(x.low, 0), is_signed ? magnitude(x) : x});
}

Expr double_to_float(const Double& x, DType dtype) {
  const Unpacked parts = unpack(x);
  const BinaryFormat narrow = dtype == DType::F16 ? kBinary16 : kBrainFloat;
  const Expr size = round_to_format(parts, dtype == DType::F32 ? kBinary32 : narrow).low;
  const Expr value = dtype == DType::F32 ? bitcast(size | parts.sign, Base::F32)
                                         : decode_short_float(size | (parts.sign >> 16), dtype);
  return select(x.is_nan(), std::numeric_limits<double>::quiet_NaN(), value);
}

Wide double_to_integer(const Double& x, int bits, bool is_signed) {
  const int size_bits = is_signed ? bits - 1 : bits;
  const auto [sign, exponent, significand] = unpack(x);
  const Wide size = select(exponent < 0, shift_right(significand, bitcast(-exponent, Base::U32)),
                           shift_left(significand, bitcast(exponent, Base::U32)));
  const Expr fits = exponent < size_bits - kBinary64.fraction_bits;
  const Wide highest = wide_literal(sign.builder(), ~uint64_t{0} >> (64 - size_bits));
  const Wide zero = wide_literal(sign.builder(), 0);
  const Wide if_negative =
      is_signed ? select(fits, negate(size), {~highest.low, ~highest.high}) : zero;
  return select(x.is_nan(), zero,
                select(x.is_negative(), if_negative, select(fits, size, highest)));
}

}  // namespace weft::kernel
