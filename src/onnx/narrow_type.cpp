#include "onnx/narrow_type.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "base/dims.h"
#include "base/scalar.h"

namespace weft::onnx {
namespace {

constexpr auto kNarrowTypes = std::to_array<NarrowType>({
    {17, "float8e4m3fn", 8, DType::F32, 3, 7, Specials::NanAtTop},
    {18, "float8e4m3fnuz", 8, DType::F32, 3, 8, Specials::NanAtMinusZero},
    {19, "float8e5m2", 8, DType::F32, 2, 15, Specials::Ieee},
    {20, "float8e5m2fnuz", 8, DType::F32, 2, 16, Specials::NanAtMinusZero},
    {21, "uint4", 4, DType::U8},
    {22, "int4", 4, DType::I8},
    {23, "float4e2m1", 4, DType::F32, 1, 1},
    {24, "float8e8m0", 8, DType::F32, 0, 127, Specials::NanAtTop},
    {25, "uint2", 2, DType::U8},
    {26, "int2", 2, DType::I8},
    {27, "float6e2m3", 6, DType::F32, 3, 1},
    {28, "float6e3m2", 6, DType::F32, 2, 3},
});

}  // namespace

double NarrowType::decode(unsigned pattern) const {
  const unsigned sign = held == DType::U8 || is_exponent() ? 1U << bits : 1U << (bits - 1);
  const auto magnitude = static_cast<int>(pattern % sign);
  if (held != DType::F32) return magnitude - static_cast<int>(pattern & sign);
  const int exponent = magnitude >> fraction_bits;
  const int one = 1 << fraction_bits;
  const int fraction = magnitude % one;
  double size = exponent == 0 && !is_exponent()
                    ? std::ldexp(fraction, 1 - bias - fraction_bits)
                    : std::ldexp(one + fraction, exponent - bias - fraction_bits);
  const auto top = static_cast<int>(sign - 1);
  if (specials == Specials::Ieee && magnitude > top - one) size = fraction == 0 ? INFINITY : NAN;
  if (specials == Specials::NanAtTop && magnitude == top) size = NAN;
  if (specials == Specials::NanAtMinusZero && pattern == sign) size = NAN;
  return pattern < sign ? size : -size;
}

double NarrowType::lowest() const {
  if (held == DType::F32) return is_exponent() ? decode(0) : -highest();
  return held == DType::U8 ? 0 : -highest() - 1;
}

double NarrowType::highest() const {
  double most = 0;
  for (unsigned pattern = 0; pattern < 1U << bits; ++pattern) {
    if (const double value = decode(pattern); std::isfinite(value)) most = std::max(most, value);
  }
  return most;
}

Array NarrowType::unpack(std::span<const std::byte> bytes, const Shape& shape) const {
  const size_t count = decide_value(product(to_dims(shape)));
  std::vector<std::byte> elements(count * size_of(held));
  for (size_t i = 0; i < count; ++i) {
    const auto byte_of = [&](size_t bit) { return std::to_integer<unsigned>(bytes[bit / 8]); };
    const size_t first = i * bits;
    const unsigned field = (byte_of(first) | byte_of(first + bits - 1) << 8) >> (first % 8);
    Scalar(decode(field % (1U << bits))).to(held).store(&elements[i * size_of(held)]);
  }
  return {held, shape, std::move(elements)};
}

const NarrowType* find_narrow_type(int64_t number) {
  const auto found = std::ranges::find(kNarrowTypes, number, &NarrowType::number);
  return found == kNarrowTypes.end() ? nullptr : &*found;
}

const NarrowType* find_narrow_type(std::string_view name) {
  const auto found = std::ranges::find(kNarrowTypes, name, &NarrowType::name);
  return found == kNarrowTypes.end() ? nullptr : &*found;
}

}  // namespace weft::onnx
