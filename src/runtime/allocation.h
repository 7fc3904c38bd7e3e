// Device memory: Allocation owns the memory of one value, and Scratch shares buffers between plans.
#pragma once

#include <weft/array.h>

#include <map>

#include "runtime/runtime.h"

namespace weft::runtime {

/// What a buffer is for, which decides how it is sized, freed and counted.
enum class Purpose {
  Weights,      // Exact in size, because weights never change.
  Activations,  // Rounded up to a size class, to be reusable after a small change of shape.
  Tensors,      // The caller's short-lived values. Taken from the pool and returned to it.
  Uniforms,     // From the pool too.
  State,        // Tensors that last as long as their model, and so are exact in size too.
  LookupTable,  // Weights of which a run reads a few rows. They may stay in the host's memory.
};

/// Owns a buffer, and counts it in the runtime's memory tracker. Beyond the target's largest buffer
/// it owns several, and no segment lies across two.
class Allocation {
 public:
  /// The caller holds the runtime's lock.
  Allocation(RuntimePtr runtime, int64_t bytes, Purpose purpose, TexelFormat format = {});
  Allocation(const Allocation&) = delete;
  Allocation& operator=(const Allocation&) = delete;
  ~Allocation();

  /// The first buffer.
  const device::BufferPtr& buffer() const { return buffers_.front(); }
  int64_t size() const;
  /// The range runs to the end of its buffer, so that a binding does not depend on the tensor's
  /// size.
  device::Range range_from(int64_t offset) const;
  /// These bytes must lie in one buffer.
  device::Range range(int64_t offset, int64_t size) const;

  /// The share of one buffer in some bytes, of which `done` come before it.
  struct Piece {
    device::BufferPtr buffer;
    int64_t offset;
    int64_t size;
    int64_t done;
  };
  /// There is always one, even of no bytes.
  std::vector<Piece> pieces(int64_t offset, int64_t size) const;

  /// These two are as `Device::write`. The caller holds the runtime's lock.
  void write(int64_t offset, std::span<const std::byte> bytes);
  /// Writes `size` bytes of `array` from `offset` on, to the same offset. An array that is still in
  /// its file stays there.
  void write(const Array& array, int64_t offset, int64_t size, std::vector<std::byte>& scratch);

 private:
  void release();

  RuntimePtr runtime_;
  Purpose purpose_;
  std::vector<device::BufferPtr> buffers_;  // All but the last are of one size.
};

using AllocationPtr = std::shared_ptr<Allocation>;

/// Where a plan's slot is, during one run.
struct Place {
  AllocationPtr memory;
  int64_t offset = 0;
};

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
