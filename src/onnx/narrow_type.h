// ONNX's integers of fewer than 8 bits, and its floats of fewer than 16. They have no DType: in a
// graph their values are int8, uint8 or float32, and only a stored tensor of them stays packed.
#pragma once

#include <weft/array.h>

#include <span>
#include <string_view>

namespace weft::onnx {

/// Which bit patterns of a narrow float are infinite or NaN.
enum class Specials : uint8_t {
  None,
  Ieee,      // The largest exponent: infinity, or NaN.
  NanAtTop,  // All ones, whatever the sign.
  NanAtMinusZero,
};

struct NarrowType {
  int64_t number;  // In TensorProto.DataType.
  std::string_view name;
  int bits;
  DType held;
  // The rest is for floats.
  int fraction_bits = 0;
  int bias = 0;
  Specials specials = Specials::None;

  /// The scales of microscaling formats are only an exponent, with no sign and no zero.
  bool is_exponent() const { return held == DType::F32 && fraction_bits == 0; }
  double decode(unsigned pattern) const;
  /// The least and the greatest finite value.
  double lowest() const;
  double highest() const;

  /// The number of bytes that hold `count` elements, low bits first.
  int64_t bytes_for(int64_t count) const { return count / 8 * bits + (count % 8 * bits + 7) / 8; }
  Array unpack(std::span<const std::byte> bytes, const Shape& shape) const;
};

/// Null if the type is not narrow.
const NarrowType* find_narrow_type(int64_t number);
const NarrowType* find_narrow_type(std::string_view name);

}  // namespace weft::onnx
