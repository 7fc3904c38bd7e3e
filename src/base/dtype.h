#pragma once

#include <weft/dtype.h>

#include "base/interval.h"

namespace weft {

/// Neither a float type nor Bool.
bool is_integer(DType dtype);
bool is_unsigned(DType dtype);

/// The values of an integer type or Bool. U64's are seen as the I64 with the same bits.
Interval range_of(DType dtype);

/// How a device stores the type: F64 as F32, the rest as the host does.
inline DType storage_type(DType dtype) { return dtype == DType::F64 ? DType::F32 : dtype; }

/// Bytes per element on a device.
inline int64_t stored_size_of(DType dtype) {
  return static_cast<int64_t>(size_of(storage_type(dtype)));
}

}  // namespace weft
