#include "compiler/kernel/reinterpret.h"

#include "compiler/kernel/float_math.h"

namespace weft::kernel {
namespace {

/// Unlike a rounding, this keeps a NaN's sign and payload.
Expr short_float_bits(const Element& x) {
  const Expr word = bitcast(x.value, Base::U32);
  const Expr nan =
      x.dtype == DType::BF16 ? word >> 16 : ((word >> 16) & 0x8000) | ((word >> 13) & 0x7fff);
  return select(is_nan(x.value), nan, encode_short_float(x.value, x.dtype));
}

Element bits_as_integer(const Element& x) {
  if (!is_float(x.dtype)) return x;
  if (x.dtype == DType::F64) return {DType::U64, x.value, x.high};
  return {DType::U32, x.dtype == DType::F32 ? bitcast(x.value, Base::U32) : short_float_bits(x)};
}

}  // namespace

Element reinterpret(const Element& x, DType dtype) {
  const Element bits = bits_as_integer(x);
  if (!is_float(dtype)) return convert(bits, dtype);
  if (dtype == DType::F64) return {dtype, bits.value, bits.high};
  const Expr word = bitcast(bits.value, Base::U32);
  return {dtype, dtype == DType::F32 ? bitcast(word, Base::F32) : decode_short_float(word, dtype)};
}

}  // namespace weft::kernel
