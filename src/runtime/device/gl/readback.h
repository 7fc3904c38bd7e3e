// Readback: reads textures asynchronously, into a pixel buffer and from there to the host once a
// fence has signalled. The context must be current.
#pragma once

#include <deque>
#include <map>

#include "runtime/device/gl/buffers.h"

namespace weft::device::gl {

class Readback {
 public:
  Readback(Context& context, StagingObserver on_staging)
      : context_(context), on_staging_(std::move(on_staging)) {}

  /// Failures go to `on_done`.
  void start(Texture& texture, int64_t offset, std::span<std::byte> destination,
             ReadCallback on_done);
  /// Calls back, in order, for the reads that have finished. With `wait`, that is all of them.
  void collect(bool wait);
  bool is_idle() const { return parts_.empty(); }
  void trim();

 private:
  struct Reading {
    ReadCallback on_done;
    std::optional<Error> error;
  };

  /// The part of a read that fits one pixel buffer.
  struct Part {
    std::shared_ptr<Reading> reading;
    bool is_last = false;
    std::span<std::byte> destination;
    int64_t skipped_bytes = 0;  // Of the first texel.
    int64_t buffer_bytes = 0;
    BufferHandle buffer;
    FenceHandle fence;  // None if the part could not start.
  };

  void start(Texture& texture, int64_t offset, Part& part);
  /// Returns a pixel buffer of at least `bytes`, and its size. Leaves the buffer bound.
  std::pair<int64_t, BufferHandle> take_buffer(int64_t bytes);
  void finish_oldest();

  Context& context_;
  StagingObserver on_staging_;
  std::deque<Part> parts_;
  int64_t busy_bytes_ = 0;
  std::multimap<int64_t, BufferHandle> idle_;  // By size.
};

}  // namespace weft::device::gl
