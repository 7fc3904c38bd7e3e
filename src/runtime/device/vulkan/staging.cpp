#include "runtime/device/vulkan/staging.h"

#include <algorithm>

#include "base/math.h"

namespace weft::device::vulkan {

int64_t StagingPool::busy_bytes() const {
  int64_t bytes = 0;
  for (const Chunk& chunk : chunks_) {
    if (!chunk.buffer->is_idle()) bytes += chunk.buffer->size();
  }
  return bytes;
}

bool StagingPool::is_congested(int64_t size) const {
  const int64_t busy = busy_bytes();
  return busy > 0 && busy + size > kMaxBytesInFlight;
}

StagingPool::Chunk* StagingPool::find_room(int64_t size) {
  Chunk* smallest = nullptr;
  for (Chunk& chunk : chunks_) {
    if (chunk.buffer->is_idle()) chunk.used = 0;
    if (chunk.used + size > chunk.buffer->size()) continue;
    if (smallest == nullptr || chunk.buffer->size() < smallest->buffer->size()) smallest = &chunk;
  }
  return smallest;
}

Range StagingPool::reserve(int64_t size) {
  Chunk* chunk = find_room(size);
  if (chunk == nullptr) {
    // The idle buffers are too small. Freeing them keeps the pool within its peak use.
    trim();
    // Growing with the demand keeps the chunks few when transfers are many and small.
    const int64_t capacity = size_class(std::max({size, kSmallestChunk, busy_bytes() / 8}));
    chunk = &chunks_.emplace_back(
        Chunk{std::make_unique<GpuBuffer>(allocator_, capacity, kStorage, residence_)});
    on_resize_(capacity);
  }
  const int64_t offset = std::exchange(chunk->used, round_up(chunk->used + size, kCacheLine));
  return {chunk->buffer.get(), offset, size};
}

void StagingPool::trim() {
  std::erase_if(chunks_, [&](const Chunk& chunk) {
    if (chunk.buffer->is_idle()) on_resize_(-chunk.buffer->size());
    return chunk.buffer->is_idle();
  });
}

}  // namespace weft::device::vulkan
