#include "support/arrays.h"

#include <fmt/core.h>

#include <cmath>
#include <random>

#include "base/text.h"
#include "reference/layout.h"

namespace weft::testing {
namespace {

/// The standard fixes the engine's output but not its distributions', so none is used.
Scalar random_scalar(DType dtype, uint64_t bits) {
  if (dtype == DType::Bool) return bits % 2 == 0;
  if (is_float(dtype)) return std::ldexp(static_cast<double>(bits >> 40), -23) - 1;
  if (is_unsigned(dtype)) return bits % 101;
  return static_cast<int64_t>(bits % 201) - 100;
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

Array random_array(DType dtype, const Shape& shape, uint64_t seed) {
  std::mt19937_64 engine(seed);
  reference::ArrayBuilder array(dtype, shape);
  for (int64_t i = 0; i < array.size(); ++i) array.set(i, random_scalar(dtype, engine()));
  return std::move(array).finish();
}

::testing::AssertionResult arrays_close(const Array& actual, const Array& expected,
                                        double tolerance) {
  if (actual.dtype() != expected.dtype() || actual.shape() != expected.shape()) {
    return ::testing::AssertionFailure()
           << "got " << type_of(actual) << ", expected " << type_of(expected);
  }
  constexpr int64_t kMostShown = 5;
  int64_t wrong = 0;
  std::string shown;
  for (int64_t i = 0; i < expected.size(); ++i) {
    const Scalar a = reference::element(actual, i);
    const Scalar e = reference::element(expected, i);
    if (close(a, e, tolerance) || ++wrong > kMostShown) continue;
    shown += fmt::format("\n  element {}: got {}, expected {}", i, a.to_string(), e.to_string());
  }
  if (wrong == 0) return ::testing::AssertionSuccess();
  return ::testing::AssertionFailure()
         << wrong << " of the elements of " << type_of(expected) << " differ:" << shown;
}

}  // namespace weft::testing
