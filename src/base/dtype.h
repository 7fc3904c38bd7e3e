// Properties of element types, beyond those in the public <weft/array.h>.
#pragma once

#include <weft/array.h>

#include <numeric>

#include "base/interval.h"

namespace weft {

/// Neither a float type nor Bool.
bool is_integer(DType dtype);
bool is_unsigned(DType dtype);
/// Whether a GPU computes the type as float32, which tiled kernels require.
inline bool is_computed_as_float32(DType dtype) { return is_float(dtype) && dtype != DType::F64; }

/// The values of an integer type or Bool. U64's are seen as the I64 with the same bits.
Interval range_of(DType dtype);

/// Bytes per element, for arithmetic with sizes.
inline int64_t stored_size_of(DType dtype) { return static_cast<int64_t>(size_of(dtype)); }

/// The bytes that a row-major tensor takes on a device.
inline int64_t stored_bytes(DType dtype, const Shape& shape) {
  return std::accumulate(shape.begin(), shape.end(), stored_size_of(dtype), std::multiplies());
}

}  // namespace weft
