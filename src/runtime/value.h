// Tensors on a device, and their way there and back.
#pragma once

#include <weft/array.h>

#include "runtime/allocation.h"

namespace weft::runtime {

/// How a read, or a run that can fail, turned out. The device fills it in when that is done.
struct Outcome {
  bool known = false;
  std::optional<Error> error;
};

using Outcomes = std::vector<std::shared_ptr<const Outcome>>;

/// A row-major tensor on a device.
struct Value {
  AllocationPtr memory;
  int64_t offset = 0;
  DType dtype = DType::F32;
  Shape shape;
  /// Of the runs that it came from. It is good only if they all succeeded.
  Outcomes outcomes;
};

int64_t stored_bytes(DType dtype, const Shape& shape);

/// Throws if `array` is too large for a buffer of the device.
void check_buffer_limit(const Runtime& runtime, const Array& array);

Value upload(const RuntimePtr& runtime, const Array& array);

/// Values on their way to the host. Their memory on the device may be released meanwhile.
class Download {
 public:
  /// Starts the reads, which finish in some later `poll` of the device.
  Download(Runtime& runtime, std::span<const Value> values);

  bool is_ready() const;
  /// Once it is ready. Throws if a value came from a run that failed.
  std::vector<Array> arrays() const;

 private:
  std::vector<Array> arrays_;
  Outcomes outcomes_;
};

/// Waits once, for all of them. Throws if one came from a run that failed.
std::vector<Array> download(Runtime& runtime, std::span<const Value> values);

/// Throws the first error among the outcomes that are known.
void check(const Outcomes& outcomes);
/// Adds those of `more` that can still matter.
void inherit(Outcomes& outcomes, const Outcomes& more);

}  // namespace weft::runtime
