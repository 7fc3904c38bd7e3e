#include "kernel/reinterpret.h"

#include "kernel/float_math.h"

namespace weft::kernel {
namespace {

constexpr uint32_t kSignOfWord = 0x80000000;
constexpr uint32_t kFloatInfinity = 0x7f800000;
constexpr uint32_t kFloatLeastNormal = 0x00800000;
// These two are of a float64's high word.
constexpr uint32_t kDoubleInfinity = 0x7ff00000;
constexpr uint32_t kDoubleRebias = (1023 - 127) << 20;

/// A float64 is held as a float32, whose 23 bits of fraction lead its 52.
Element double_bits(const Expr& x) {
  const Expr size = magnitude_bits(x);
  const Expr is_zero = size < kFloatLeastNormal;
  const Expr high =
      select(size < kFloatInfinity, (size >> 3) + kDoubleRebias, (size >> 3) | kDoubleInfinity);
  return {DType::U64, select(is_zero, 0, size << 29),
          select(is_zero, 0, high) | (bitcast(x, Base::U32) & kSignOfWord)};
}

/// Rounds to the nearest even float32.
Expr double_from_bits(const Element& bits) {
  const Expr high = bits.high & ~kSignOfWord;
  const Expr truncated = ((high - kDoubleRebias) << 3) | (bits.value >> 29);
  const Expr carry = ((bits.value & 0x1fffffff) + 0x0fffffff + (truncated & 1)) >> 29;
  Expr size = select(high < kDoubleRebias + (kFloatLeastNormal >> 3), 0, truncated + carry);
  size = select(high < kDoubleRebias + (kFloatInfinity >> 3), size, kFloatInfinity);
  const Expr is_undefined = (high | min(bits.value, 1)) > kDoubleInfinity;
  size = select(is_undefined, truncated | 0x7fc00000, size) & ~kSignOfWord;
  return bitcast(size | (bits.high & kSignOfWord), Base::F32);
}

/// Unlike a rounding, this keeps a NaN's sign and payload.
Expr short_float_bits(const Element& x) {
  const Expr word = bitcast(x.value, Base::U32);
  const Expr nan =
      x.dtype == DType::BF16 ? word >> 16 : ((word >> 16) & 0x8000) | ((word >> 13) & 0x7fff);
  return select(is_nan(x.value), nan, encode_short_float(x.value, x.dtype));
}

Element bits_as_integer(const Element& x) {
  if (!is_float(x.dtype)) return x;
  if (x.dtype == DType::F64) return double_bits(x.value);
  return {DType::U32, x.dtype == DType::F32 ? bitcast(x.value, Base::U32) : short_float_bits(x)};
}

}  // namespace

Element reinterpret(const Element& x, DType dtype) {
  const Element bits = bits_as_integer(x);
  if (!is_float(dtype)) return convert(bits, dtype);
  if (dtype == DType::F64) return {dtype, double_from_bits(bits)};
  const Expr word = bitcast(bits.value, Base::U32);
  return {dtype, dtype == DType::F32 ? bitcast(word, Base::F32) : decode_short_float(word, dtype)};
}

}  // namespace weft::kernel
