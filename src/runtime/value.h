// Value: a tensor on a device, with its upload and readback.
#pragma once

#include <weft/array.h>

#include "base/readback.h"
#include "runtime/allocation.h"

namespace weft::runtime {

/// A row-major tensor on a device.
struct Value {
  AllocationPtr memory;
  int64_t offset = 0;
  DType dtype = DType::F32;
  Shape shape;
  /// The outcomes of the runs that produced the value, which is valid only if all succeeded.
  Outcomes outcomes;
};

/// Throws if such a tensor is too large for the device.
void check_tensor_limit(const Runtime& runtime, DType dtype, const Shape& shape);

Value upload(const RuntimePtr& runtime, const Array& array);

/// Starts to copy `values` to the host. Their device memory may be released before that is done.
/// If `destinations` are given, one for each value, they are filled instead of new memory.
Readback read(Runtime& runtime, std::span<const Value> values,
              std::span<std::byte* const> destinations = {});
/// Reads one value and waits for it. Throws if it came from a run that failed.
Array download(Runtime& runtime, const Value& value);

/// Adds the outcomes in `more` that are pending or failed, up to the first failure.
void inherit_outcomes(Outcomes& outcomes, const Outcomes& more);

}  // namespace weft::runtime
