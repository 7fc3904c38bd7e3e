// StagingPool: the mapped buffers that carry uploads or downloads. Transfers are packed into a
// buffer, which is reused from its start once no work uses it.
#pragma once

#include "runtime/device/vulkan/memory.h"

namespace weft::device::vulkan {

class StagingPool {
 public:
  StagingPool(Allocator& allocator, Residence residence, StagingObserver on_resize)
      : allocator_(allocator), residence_(residence), on_resize_(std::move(on_resize)) {}

  /// Whether `reserve` could do without a new buffer.
  bool has_room(int64_t size) { return find_room(size) != nullptr; }
  /// Whether so much is in flight that waiting is better than another buffer of this size.
  bool is_congested(int64_t size) const;
  /// The range is the caller's until the next call, and then for as long as work uses its buffer.
  Range reserve(int64_t size);
  void trim();

 private:
  struct Chunk {
    std::unique_ptr<GpuBuffer> buffer;
    int64_t used = 0;
  };

  Chunk* find_room(int64_t size);
  int64_t busy_bytes() const;

  Allocator& allocator_;
  Residence residence_;
  StagingObserver on_resize_;
  std::vector<Chunk> chunks_;
};

}  // namespace weft::device::vulkan
