#pragma once

#include <gtest/gtest.h>
#include <weft/array.h>

#include <cstdint>

namespace weft::testing {

/// Floats lie in [-1, 1), and integers in [-100, 100], or [0, 100] if unsigned. A seed gives the
/// same elements on every platform.
Array random_array(DType dtype, const Shape& shape, uint64_t seed);

/// Types, shapes and integers must be equal. A float may be off by `tolerance * (1 + |expected|)`;
/// NaN equals NaN, and an infinity equals only itself.
::testing::AssertionResult arrays_close(const Array& actual, const Array& expected,
                                        double tolerance = 0);

}  // namespace weft::testing
