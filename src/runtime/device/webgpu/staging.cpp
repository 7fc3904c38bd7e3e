#include "runtime/device/webgpu/staging.h"

#include <algorithm>

#include "base/math.h"

namespace weft::device::webgpu {

bool StagingPool::is_congested() const {
  constexpr size_t kMaxChunksInFlight = 8;
  int64_t bytes = 0;
  for (const Chunk& chunk : filling_) bytes += chunk.used;
  for (const Chunk& chunk : submitted_) bytes += chunk.used;
  return bytes >= kMaxBytesInFlight || submitted_.size() >= kMaxChunksInFlight;
}

StagingPool::Chunk* StagingPool::find_room(int64_t size) {
  const auto fits = [&](const Chunk& chunk) { return chunk.used + size <= chunk.buffer->size(); };
  if (!filling_.empty() && fits(filling_.back())) return &filling_.back();
  Chunk* smallest = nullptr;
  for (Chunk& chunk : idle_) {
    if (fits(chunk) && (smallest == nullptr || chunk.buffer->size() < smallest->buffer->size())) {
      smallest = &chunk;
    }
  }
  return smallest;
}

StagingPool::Chunk StagingPool::make_chunk(int64_t size) {
  const bool uploads = direction_ == Direction::Upload;
  const WGPUBufferUsage flags = uploads ? WGPUBufferUsage_MapWrite | WGPUBufferUsage_CopySrc
                                        : WGPUBufferUsage_MapRead | WGPUBufferUsage_CopyDst;
  const int64_t capacity = size_class(std::max(size, kSmallestChunk));
  Chunk chunk{std::make_unique<GpuBuffer>(device_, capacity, kStorage, flags, uploads)};
  if (uploads) map_for_writing(chunk);
  on_resize_(capacity);
  return chunk;
}

void StagingPool::map_for_writing(Chunk& chunk) const {
  chunk.bytes = static_cast<std::byte*>(
      wgpu().BufferGetMappedRange(chunk.buffer->handle(), 0, chunk.buffer->size()));
}

StagingPool::Space StagingPool::reserve(int64_t size, Delivery delivery) {
  const Chunk* room = find_room(size);
  if (room == nullptr) {
    // The idle buffers are too small. Freeing them keeps the pool within its peak use.
    trim();
    filling_.push_back(make_chunk(size));
  } else if (room->used == 0) {
    const auto is_room = [&](const Chunk& chunk) { return &chunk == room; };
    filling_.splice(filling_.end(), idle_, std::ranges::find_if(idle_, is_room));
  }
  Chunk& chunk = filling_.back();
  const int64_t offset = std::exchange(chunk.used, round_up(chunk.used + size, kCacheLine));
  if (delivery) chunk.deliveries.emplace_back(offset, std::move(delivery));
  return {{chunk.buffer.get(), offset, size}, chunk.bytes ? chunk.bytes + offset : nullptr};
}

void StagingPool::before_submit() {
  if (direction_ == Direction::Download) return;
  for (const Chunk& chunk : filling_) wgpu().BufferUnmap(chunk.buffer->handle());
}

void StagingPool::after_submit(WGPUSubmissionIndex submission) {
  const auto on_mapped = [](WGPUMapAsyncStatus status, WGPUStringView, void* chunk, void*) {
    static_cast<Chunk*>(chunk)->mapped = status;
  };
  const WGPUMapMode mode = direction_ == Direction::Upload ? WGPUMapMode_Write : WGPUMapMode_Read;
  for (Chunk& chunk : filling_) {
    chunk.submission = submission;
    chunk.mapped.reset();
    wgpu().BufferMapAsync(
        chunk.buffer->handle(), mode, 0, chunk.buffer->size(),
        {.mode = WGPUCallbackMode_AllowSpontaneous, .callback = on_mapped, .userdata1 = &chunk});
  }
  submitted_.splice(submitted_.end(), filling_);
}

void StagingPool::abandon() {
  for (const Chunk& chunk : filling_) {
    for (const auto& [offset, deliver] : chunk.deliveries) deliver(nullptr);
  }
  free(filling_);
}

std::optional<WGPUSubmissionIndex> StagingPool::oldest_submission() const {
  if (submitted_.empty()) return std::nullopt;
  return submitted_.front().submission;
}

void StagingPool::collect(bool is_lost) {
  while (!submitted_.empty() && submitted_.front().mapped) {
    std::list<Chunk> arrived;
    arrived.splice(arrived.end(), submitted_, submitted_.begin());
    Chunk& chunk = arrived.front();
    if (is_lost || chunk.mapped != WGPUMapAsyncStatus_Success) {
      for (const auto& [offset, deliver] : chunk.deliveries) deliver(nullptr);
      free(arrived);
      continue;
    }
    if (direction_ == Direction::Upload) {
      map_for_writing(chunk);
    } else {
      const auto* bytes = static_cast<const std::byte*>(
          wgpu().BufferGetConstMappedRange(chunk.buffer->handle(), 0, chunk.buffer->size()));
      for (const auto& [offset, deliver] : chunk.deliveries) deliver(bytes + offset);
      chunk.deliveries.clear();
      wgpu().BufferUnmap(chunk.buffer->handle());
    }
    chunk.used = 0;
    idle_.splice(idle_.end(), arrived);
  }
}

void StagingPool::free(std::list<Chunk>& chunks) {
  for (const Chunk& chunk : chunks) on_resize_(-chunk.buffer->size());
  chunks.clear();
}

}  // namespace weft::device::webgpu
