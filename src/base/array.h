#pragma once

#include <weft/array.h>

#include <optional>

namespace weft {

/// What the elements take. Absent if an extent is negative, or if those other than zero multiply to
/// more than int64 holds: strides must not overflow even in an empty array.
std::optional<size_t> byte_count(DType dtype, const Shape& shape);

/// Of the element at `index` in row-major order.
Shape coordinates_of(int64_t index, Shape shape);

}  // namespace weft
