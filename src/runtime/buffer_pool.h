// BufferPool: keeps released buffers for reuse, by size class and usage, up to a limit in bytes.
#pragma once

#include <weft/measure.h>

#include <map>
#include <tuple>

#include "runtime/device/device.h"

namespace weft::runtime {

/// A buffer may be released while submitted work still uses it, because the device executes
/// commands in order and the next owner's commands come later.
class BufferPool {
 public:
  /// `memory` counts the free buffers, as "pool".
  BufferPool(device::Device& device, MemoryTracker& memory, int64_t limit_bytes)
      : device_(device), memory_(memory), limit_bytes_(limit_bytes) {}
  BufferPool(const BufferPool&) = delete;
  BufferPool& operator=(const BufferPool&) = delete;

  /// A buffer of at least `bytes`, with any contents. `hint` applies if none is free.
  device::BufferPtr acquire(int64_t bytes, device::Usage usage, device::Hint hint);
  /// Beyond the limit, the buffers that have been free for longest are dropped.
  void release(device::BufferPtr buffer);

  size_t free_count() const { return free_.size(); }
  int64_t free_bytes() const { return free_bytes_; }
  void clear();

 private:
  // Usage, size and id. Handing out the lowest id makes a repeated sequence of calls get the same
  // buffers each time, so that its bindings can be used again.
  using Key = std::tuple<device::Usage, int64_t, uint64_t>;

  struct Entry {
    device::BufferPtr buffer;
    uint64_t released_at;
  };

  device::BufferPtr take(std::map<Key, Entry>::iterator entry);

  device::Device& device_;
  MemoryTracker& memory_;
  int64_t limit_bytes_;
  int64_t free_bytes_ = 0;
  uint64_t releases_ = 0;
  std::map<Key, Entry> free_;
};

}  // namespace weft::runtime
