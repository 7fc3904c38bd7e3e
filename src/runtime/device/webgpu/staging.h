// StagingPool: the mappable buffers that carry uploads or downloads. Transfers are packed into a
// buffer until it is submitted; once the device is done, the buffer is mapped and reused.
#pragma once

#include <list>

#include "runtime/device/webgpu/objects.h"

namespace weft::device::webgpu {

class StagingPool {
 public:
  enum class Direction { Upload, Download };

  struct Space {
    Range range;
    std::byte* bytes;  // Where to write an upload.
  };

  /// Gets the downloaded bytes, or null if they were lost.
  using Delivery = std::function<void(const std::byte* bytes)>;

  StagingPool(WGPUDevice device, Direction direction, StagingObserver on_resize)
      : device_(device), direction_(direction), on_resize_(std::move(on_resize)) {}

  /// Whether `reserve` could do without a new buffer.
  bool has_room(int64_t size) { return find_room(size) != nullptr; }
  /// Whether so much is in flight that waiting is better than another buffer.
  bool is_congested() const;
  Space reserve(int64_t size, Delivery delivery = {});

  /// Call these before and after the submission that uses what was reserved.
  void before_submit();
  void after_submit(WGPUSubmissionIndex submission);
  /// Gives up what was reserved and never submitted.
  void abandon();

  std::optional<WGPUSubmissionIndex> oldest_submission() const;
  /// Delivers the downloads that have arrived, in order, and takes their buffers back.
  /// If the device `is_lost`, they fail.
  void collect(bool is_lost);
  void trim() { free(idle_); }

 private:
  struct Chunk {
    std::unique_ptr<GpuBuffer> buffer;
    std::byte* bytes = nullptr;
    int64_t used = 0;
    std::vector<std::pair<int64_t, Delivery>> deliveries;  // With their offsets.
    WGPUSubmissionIndex submission = 0;
    std::optional<WGPUMapAsyncStatus> mapped;  // Set by the mapping's callback.
  };

  Chunk* find_room(int64_t size);
  Chunk make_chunk(int64_t size);
  void map_for_writing(Chunk& chunk) const;
  void free(std::list<Chunk>& chunks);

  WGPUDevice device_;
  Direction direction_;
  StagingObserver on_resize_;
  // Lists, because callbacks hold a chunk's address while it moves from one to the next.
  std::list<Chunk> idle_;
  std::list<Chunk> filling_;
  std::list<Chunk> submitted_;
};

}  // namespace weft::device::webgpu
