#include "support/arrays.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <random>

#include "base/text.h"
#include "graph/reference/layout.h"

namespace weft::testing {
namespace {

// The standard fixes the engine's output but not its distributions', so none is used.
double random_fraction(uint64_t bits) {
  return std::ldexp(static_cast<double>(bits >> 40), -23) - 1;
}

int64_t random_integer(DType dtype, uint64_t bits, int64_t largest) {
  const int64_t least = is_unsigned(dtype) ? 0 : -largest;
  return least + static_cast<int64_t>(bits % (largest - least + 1));
}

Scalar extreme_scalar(DType dtype, uint64_t bits) {
  const uint64_t rest = bits >> 8;
  switch (bits % 16) {
    case 0: return Scalar::lowest(dtype);
    case 1: return Scalar::highest(dtype);
    case 2: return 0;
    case 3: return 1;
    case 4: return -1;
    case 5: return is_float(dtype) ? Scalar(-0.0) : Scalar(rest % 70);
    case 6: return is_float(dtype) ? Scalar(std::nan("")) : Scalar(uint64_t{1} << rest % 64);
    default:
      if (is_float(dtype))
        return std::ldexp(random_fraction(bits), static_cast<int>(rest % 70) - 4);
      return static_cast<int64_t>(std::rotr(bits, 8)) >> (bits & 0x30);
  }
}

Scalar random_scalar(DType dtype, uint64_t bits, Spread spread) {
  if (dtype == DType::Bool) return bits % 2 == 0;
  if (spread == Spread::Extreme) return extreme_scalar(dtype, bits);
  if (!is_float(dtype)) return random_integer(dtype, bits, spread == Spread::Fine ? 100 : 4);
  return spread == Spread::Fine ? random_fraction(bits)
                                : static_cast<double>(random_integer(dtype, bits, 4)) / 4;
}

bool close(const Scalar& actual, const Scalar& expected, double tolerance) {
  if (!is_float(expected.dtype())) return actual == expected;
  const double a = actual.as_double();
  const double e = expected.as_double();
  if (std::isnan(e)) return std::isnan(a);
  return std::isinf(e) ? a == e : std::abs(a - e) <= tolerance * (1 + std::abs(e));
}

std::string type_of(const Array& array) {
  return std::string(name_of(array.dtype())) + list_of(array.shape());
}

}  // namespace

Array random_array(DType dtype, const Shape& shape, uint64_t seed, Spread spread) {
  std::mt19937_64 engine(seed);
  reference::ArrayBuilder array(dtype, shape);
  for (int64_t i = 0; i < array.size(); ++i) array.set(i, random_scalar(dtype, engine(), spread));
  return std::move(array).finish();
}

::testing::AssertionResult arrays_close(const Array& actual, const Array& expected,
                                        double tolerance) {
  if (actual.dtype() != expected.dtype() || actual.shape() != expected.shape()) {
    return ::testing::AssertionFailure()
           << "got " << type_of(actual) << ", expected " << type_of(expected);
  }
  if (actual.dtype() == DType::Bool &&
      std::ranges::any_of(actual.bytes(), [](std::byte byte) { return byte > std::byte{1}; })) {
    return ::testing::AssertionFailure() << type_of(actual) << " has bytes other than 0 and 1";
  }
  constexpr int64_t kMaxShown = 5;
  int64_t wrong = 0;
  std::string shown;
  for (int64_t i = 0; i < expected.size(); ++i) {
    const Scalar a = reference::element(actual, i);
    const Scalar e = reference::element(expected, i);
    if (close(a, e, tolerance) || ++wrong > kMaxShown) continue;
    shown += fmt::format("\n  element {}: got {}, expected {}", i, a.to_string(), e.to_string());
  }
  if (wrong == 0) return ::testing::AssertionSuccess();
  return ::testing::AssertionFailure()
         << wrong << " of the elements of " << type_of(expected) << " differ:" << shown;
}

}  // namespace weft::testing
