// Size and index arithmetic for the row-major shapes of host arrays.
#pragma once

#include <weft/array.h>

#include <optional>

namespace weft {

/// The size of an array in bytes. Absent if an extent is negative, or if the product of the nonzero
/// extents overflows int64: strides must not overflow even in an empty array.
std::optional<size_t> byte_count(DType dtype, const Shape& shape);

/// The coordinates of the element at `index` in row-major order.
Shape coordinates_of(int64_t index, Shape shape);

}  // namespace weft
