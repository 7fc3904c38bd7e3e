// Buffers, suballocated from blocks of device memory. A driver may allow as few as 4096
// allocations, and each is slow.
#pragma once

#include <list>

#include "runtime/device/device.h"
#include "runtime/device/vulkan/adapter.h"
#include "runtime/device/vulkan/free_list.h"

namespace weft::device::vulkan {

/// Submissions are numbered from one.
using Serial = uint64_t;

enum class Residence : uint8_t {
  Device,    // Mapped only where memory is unified.
  Host,      // Bound by kernels, but in the host's memory unless that is full.
  Upload,    // Mapped.
  Download,  // Mapped, and if possible cached by the host.
};

class Allocator {
  struct Block {
    MemoryHandle memory;
    uint32_t type;
    std::byte* mapped;
    FreeList space;
  };

 public:
  struct Suballocation {
    BufferHandle buffer;
    std::byte* mapped;  // Null, or coherent with the device.
    std::list<Block>::iterator block;
    int64_t offset;
    int64_t size;
  };

  explicit Allocator(const Context& context);

  Suballocation allocate(int64_t size, Residence residence, Hint hint);
  /// Frees the memory once submission `last_use` has finished.
  void release(Suballocation piece, Serial last_use);

  /// The last submission that has finished.
  Serial finished() const { return finished_; }
  void note_finished(Serial serial);

 private:
  /// The memory types that are suitable, the best first.
  std::vector<uint32_t> rank_types(uint32_t allowed, Residence residence) const;
  /// Finds room in a block of this type, or in a new one.
  VkResult place(Suballocation& piece, int64_t alignment, uint32_t type, Hint hint);
  VkResult add_block(int64_t size, uint32_t type);
  void free(Suballocation& piece);

  const Context& context_;
  VkPhysicalDeviceMemoryProperties properties_{};
  std::list<Block> blocks_;
  std::list<std::pair<Serial, Suballocation>> in_use_;  // Released, but still in flight.
  Serial finished_ = 0;
};

class GpuBuffer final : public Buffer {
 public:
  GpuBuffer(Allocator& allocator, int64_t size, Usage usage, Residence residence,
            Hint hint = Hint::None)
      : Buffer(size, usage),
        allocator_(allocator),
        piece_(allocator.allocate(size, residence, hint)) {}
  ~GpuBuffer() override { allocator_.release(std::move(piece_), last_use_); }

  VkBuffer handle() const { return piece_.buffer.get(); }
  std::byte* mapped() const { return piece_.mapped; }

  void note_use(Serial submission) { last_use_ = submission; }
  /// Whether no work uses it, either submitted or waiting to be.
  bool is_idle() const { return last_use_ <= allocator_.finished(); }

 private:
  Allocator& allocator_;
  Allocator::Suballocation piece_;
  Serial last_use_ = 0;
};

inline GpuBuffer& buffer_of(const Range& range) { return static_cast<GpuBuffer&>(*range.buffer); }

}  // namespace weft::device::vulkan
