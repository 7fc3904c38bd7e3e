// Device memory: Allocation owns one buffer, and Scratch shares buffers between plans.
#pragma once

#include <map>

#include "runtime/runtime.h"

namespace weft::runtime {

/// What a buffer is for, which decides how it is sized, freed and counted.
enum class Purpose {
  Weights,      // Exact in size, because weights never change.
  Activations,  // Rounded up to a size class, to be reusable after a small change of shape.
  Tensors,      // The caller's short-lived values. Taken from the pool and returned to it.
  Uniforms,     // From the pool too.
};

/// Owns a buffer, and counts it in the runtime's memory tracker.
class Allocation {
 public:
  /// `bytes` is within the target's largest binding. The caller holds the runtime's lock.
  Allocation(RuntimePtr runtime, int64_t bytes, Purpose purpose, TexelFormat format = {});
  Allocation(const Allocation&) = delete;
  Allocation& operator=(const Allocation&) = delete;
  ~Allocation();

  const device::BufferPtr& buffer() const { return buffer_; }
  device::Range range(int64_t offset, int64_t size) const { return {buffer_.get(), offset, size}; }
  /// The range runs to the buffer's end, so that a binding does not depend on the tensor's size.
  device::Range range_from(int64_t offset) const { return range(offset, buffer_->size() - offset); }
  /// As `Device::write`. The caller holds the runtime's lock.
  void write(int64_t offset, std::span<const std::byte> bytes);

 private:
  RuntimePtr runtime_;
  Purpose purpose_;
  device::BufferPtr buffer_;
};

using AllocationPtr = std::shared_ptr<Allocation>;

/// Buffers that hold nothing between runs, so that any number of plans can share them.
class Scratch {
 public:
  explicit Scratch(RuntimePtr runtime) : runtime_(std::move(runtime)) {}

  struct Request {
    int64_t bytes;
    TexelFormat format;
  };

  /// Returns a distinct buffer for each request; the contents last until the next call. The n-th
  /// largest request of a format gets that format's n-th buffer, which is replaced if too small.
  std::vector<AllocationPtr> lend(std::span<const Request> requests);
  /// Frees the buffers that no run holds. `lend` may call this when memory runs out.
  void trim();

 private:
  RuntimePtr runtime_;
  std::map<TexelFormat, std::vector<AllocationPtr>> buffers_;
};

}  // namespace weft::runtime
