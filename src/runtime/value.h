// Tensors on a device, and their way there and back.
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
  /// Of the runs that it came from. It is good only if they all succeeded.
  Outcomes outcomes;
};

/// Throws if `array` is too large for a buffer of the device.
void check_buffer_limit(const Runtime& runtime, const Array& array);

Value upload(const RuntimePtr& runtime, const Array& array);

/// Starts to copy `values` to the host. Their device memory may be released before that is done.
Readback read(Runtime& runtime, std::span<const Value> values);
/// Reads one value and waits for it. Throws if it came from a run that failed.
Array download(Runtime& runtime, const Value& value);

/// Adds those of `more` that can still matter.
void inherit(Outcomes& outcomes, const Outcomes& more);

}  // namespace weft::runtime
