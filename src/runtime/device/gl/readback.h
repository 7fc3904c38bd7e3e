#pragma once

#include <deque>
#include <map>

#include "runtime/device/gl/buffers.h"

namespace weft::device::gl {

/// Reads textures without waiting: into a pixel buffer, and from there once a fence has passed.
/// The context must be current.
class Readback {
 public:
  Readback(Context& context, std::function<void(int64_t)> on_staging)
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

  /// As much of a read as one pixel buffer takes.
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
  /// One of at least `bytes`, with its size. Leaves it bound.
  std::pair<int64_t, BufferHandle> take_buffer(int64_t bytes);
  void finish_oldest();

  Context& context_;
  std::function<void(int64_t)> on_staging_;
  std::deque<Part> parts_;
  int64_t busy_bytes_ = 0;
  std::multimap<int64_t, BufferHandle> idle_;  // By size.
};

}  // namespace weft::device::gl
