#include "base/scalar.h"

#include <weft/array.h>

#include <cmath>
#include <cstring>
#include <limits>

#include "base/error.h"
#include "base/math.h"

namespace weft {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr double kInfinity = std::numeric_limits<double>::infinity();

/// A 16-bit binary float format.
struct ShortFloat {
  int fraction_bits;

  int bias() const { return (1 << (14 - fraction_bits)) - 1; }
  int infinity() const { return 0x7fff >> fraction_bits << fraction_bits; }

  uint16_t encode(double value) const {
    const int sign = std::signbit(value) ? 0x8000 : 0;
    if (std::isnan(value)) return static_cast<uint16_t>(infinity() | 1 << (fraction_bits - 1));
    if (std::isinf(value)) return static_cast<uint16_t>(sign | infinity());
    const int exponent = std::clamp(std::ilogb(value), 1 - bias(), bias() + 1);
    const double significand =
        std::nearbyint(std::ldexp(std::abs(value), fraction_bits - exponent));
    // The significand's leading bit, and any carry out of rounding, add to the exponent field.
    const double magnitude = std::ldexp(exponent + bias() - 1, fraction_bits) + significand;
    return static_cast<uint16_t>(sign | static_cast<int>(std::min<double>(magnitude, infinity())));
  }

  double decode(uint16_t bits) const {
    const int magnitude = bits & 0x7fff;
    if (magnitude > infinity()) return std::numeric_limits<double>::quiet_NaN();
    const int field = std::max(magnitude >> fraction_bits, 1);
    const int significand = magnitude - ((field - 1) << fraction_bits);
    const double value = magnitude == infinity()
                             ? kInfinity
                             : std::ldexp(significand, field - bias() - fraction_bits);
    return bits == magnitude ? value : -value;
  }
};

ShortFloat short_float(DType dtype) { return {dtype == DType::F16 ? 10 : 7}; }

double round_to(DType dtype, double value) {
  if (std::isnan(value)) return std::numeric_limits<double>::quiet_NaN();
  if (dtype == DType::F64) return value;
  if (dtype == DType::F32) return static_cast<float>(value);
  return short_float(dtype).decode(short_float(dtype).encode(value));
}

template <typename T>
int64_t saturate(double value) {
  using Limits = std::numeric_limits<T>;
  if (std::isnan(value)) return 0;
  if (value <= static_cast<double>(Limits::min())) return static_cast<int64_t>(Limits::min());
  if (value >= static_cast<double>(Limits::max())) return static_cast<int64_t>(Limits::max());
  return static_cast<int64_t>(static_cast<T>(value));
}

int64_t truncate(DType dtype, double value) {
  switch (dtype) {
    case DType::I64: return saturate<int64_t>(value);
    case DType::U64: return saturate<uint64_t>(value);
    case DType::U32: return saturate<uint32_t>(value);
    default: return saturate<int32_t>(value);
  }
}

int64_t wrap(DType dtype, int64_t value) {
  const size_t unused = 64 - 8 * size_of(dtype);
  const uint64_t raised = static_cast<uint64_t>(value) << unused;
  return is_unsigned(dtype) ? static_cast<int64_t>(raised >> unused)
                            : static_cast<int64_t>(raised) >> unused;
}

}  // namespace

Scalar Scalar::lowest(DType dtype) {
  if (is_float(dtype)) return Scalar(-kInfinity).to(dtype);
  return {dtype, is_unsigned(dtype) ? 0 : range_of(dtype).min};
}

Scalar Scalar::highest(DType dtype) {
  if (is_float(dtype)) return Scalar(kInfinity).to(dtype);
  return {dtype, dtype == DType::U64 ? -1 : range_of(dtype).max};
}

Scalar Scalar::at(const Array& array, int64_t position) {
  return load(array.dtype(), &array.bytes()[position * size_of(array.dtype())]);
}

Scalar Scalar::load(DType dtype, const std::byte* source) {
  int64_t bits = 0;
  std::memcpy(&bits, source, size_of(dtype));
  switch (dtype) {
    case DType::F16:
    case DType::BF16:
      return {dtype, Scalar(short_float(dtype).decode(static_cast<uint16_t>(bits))).bits_};
    case DType::F32: return std::bit_cast<float>(static_cast<uint32_t>(bits));
    case DType::F64: return {dtype, bits};
    default: return Scalar(bits).to(dtype);
  }
}

void Scalar::store(std::byte* destination) const {
  int64_t bits = bits_;
  if (dtype_ == DType::F32) bits = std::bit_cast<uint32_t>(static_cast<float>(as_double()));
  if (is_float(dtype_) && size_of(dtype_) == 2) bits = short_float(dtype_).encode(as_double());
  std::memcpy(destination, &bits, size_of(dtype_));
}

Scalar Scalar::to(DType dtype) const {
  if (dtype == dtype_) return *this;
  if (dtype == DType::Bool) return as_bool();
  if (!is_float(dtype_) && is_float(dtype) && dtype != DType::F64) {
    // By way of a double, a wide integer would be rounded twice.
    const float nearest = dtype_ == DType::U64 ? static_cast<float>(static_cast<uint64_t>(bits_))
                                               : static_cast<float>(bits_);
    return Scalar(nearest).to(dtype);
  }
  if (is_float(dtype)) return {dtype, std::bit_cast<int64_t>(round_to(dtype, as_double()))};
  return {dtype, wrap(dtype, is_float(dtype_) ? truncate(dtype, as_double()) : bits_)};
}

double Scalar::as_double() const {
  if (is_float(dtype_)) return std::bit_cast<double>(bits_);
  return dtype_ == DType::U64 ? static_cast<double>(static_cast<uint64_t>(bits_))
                              : static_cast<double>(bits_);
}

uint64_t Scalar::hash() const {
  return hash_combine(static_cast<uint64_t>(dtype_), static_cast<uint64_t>(bits_));
}

std::string Scalar::to_string() const {
  if (dtype_ == DType::Bool) return bits_ != 0 ? "true" : "false";
  if (dtype_ == DType::F64) return fmt::format("{}", as_double());
  if (is_float(dtype_)) return fmt::format("{}", static_cast<float>(as_double()));
  return dtype_ == DType::U64 ? std::to_string(static_cast<uint64_t>(bits_))
                              : std::to_string(bits_);
}

}  // namespace weft
