// Scalar: one exact value of any DType, with the conversions between types.
#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <string>

#include "base/dtype.h"

namespace weft {

class Array;

/// Equal scalars have equal bits, so NaN equals NaN and -0 is not 0.
class Scalar {
 public:
  Scalar() = default;

  template <typename T>
    requires std::is_arithmetic_v<T>
  Scalar(T value) : dtype_(dtype_of<T>()) {  // NOLINT(google-explicit-constructor)
    if constexpr (std::is_floating_point_v<T>) {
      bits_ = std::bit_cast<int64_t>(static_cast<double>(value));
    } else {
      bits_ = static_cast<int64_t>(value);  // NOLINT(bugprone-signed-char-misuse)
    }
  }

  /// Minus and plus infinity for floats, else the ends of the type's range.
  static Scalar lowest(DType dtype);
  static Scalar highest(DType dtype);

  /// `source` and `destination` need not be aligned.
  static Scalar load(DType dtype, const std::byte* source);
  void store(std::byte* destination) const;
  /// The element at `position` in row-major order.
  static Scalar at(const Array& array, int64_t position);

  /// Floats round to nearest even. Integers wrap. A float becomes an integer by truncating and
  /// saturating at 32 bits, or at 64 for the 64-bit types, and then wrapping; NaN gives zero.
  /// An integer becomes a 16-bit float by way of a float32, as on a device.
  Scalar to(DType dtype) const;

  DType dtype() const { return dtype_; }
  double as_double() const;
  /// For U64, the same bits.
  int64_t as_int() const { return is_float(dtype_) ? to(DType::I64).bits_ : bits_; }
  bool as_bool() const { return as_double() != 0; }

  bool operator==(const Scalar&) const = default;
  uint64_t hash() const;
  std::string to_string() const;

 private:
  Scalar(DType dtype, int64_t bits) : dtype_(dtype), bits_(bits) {}

  DType dtype_ = DType::I64;
  int64_t bits_ = 0;  // Every float type holds the bits of a double.
};

}  // namespace weft
