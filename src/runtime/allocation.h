#pragma once

#include <map>

#include "runtime/runtime.h"

namespace weft::runtime {

/// What a buffer is for, which decides how it is sized, freed and counted.
enum class Purpose {
  Weights,      // Exact in size, as they stay as they are.
  Activations,  // Rounded up to a size class, so that they outlast small changes of shape.
  Tensors,      // The caller's values, which come and go: from the pool, and back to it.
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

  /// A distinct buffer for each request, whose contents last until the next call. The n-th largest
  /// of a format gets that format's n-th buffer, which is replaced only if it is too small.
  std::vector<AllocationPtr> lend(std::span<const Request> requests);
  /// Frees those that no run holds. It may be called from within `lend`.
  void trim();

 private:
  RuntimePtr runtime_;
  std::map<TexelFormat, std::vector<AllocationPtr>> buffers_;
};

}  // namespace weft::runtime
