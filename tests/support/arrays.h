#pragma once

#include <gtest/gtest.h>
#include <weft/array.h>

#include <cstdint>

namespace weft::testing {

/// Which values random elements take. Those of unsigned types are not negative.
enum class Spread : uint8_t {
  Fine,     // Floats in [-1, 1), and integers in [-100, 100].
  Coarse,   // Quarters in [-1, 1], whose sums and products are exact, and integers in [-4, 4].
  Extreme,  // Zeros of both signs, infinities, NaN and the ends of the range, among any others.
};

/// A seed gives the same elements on every platform.
Array random_array(DType dtype, const Shape& shape, uint64_t seed, Spread spread = Spread::Fine);

/// Types, shapes and integers must be equal. A float may be off by `tolerance * (1 + |expected|)`;
/// NaN equals NaN, and an infinity equals only itself.
::testing::AssertionResult arrays_close(const Array& actual, const Array& expected,
                                        double tolerance = 0);

}  // namespace weft::testing
