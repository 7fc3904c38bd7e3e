#pragma once

#include <deque>

#include "device/webgpu/adapter.h"
#include "device/webgpu/staging.h"

namespace weft::device::webgpu {

/// Sends transfers and command buffers to the device in the order of the calls. Transfers wait for
/// the next submission, as each submission costs tens of microseconds.
class Queue {
 public:
  Queue(const Context& context, const std::function<void(int64_t)>& on_staging);
  Queue(const Queue&) = delete;
  Queue& operator=(const Queue&) = delete;
  ~Queue();

  void write(const BufferPtr& buffer, int64_t offset, std::span<const std::byte> bytes);
  void read(const BufferPtr& buffer, int64_t offset, std::span<std::byte> destination,
            ReadCallback on_done);
  /// Sends the waiting transfers, and then `commands` if there are any.
  void submit(CommandBufferHandle commands = {});

  void poll();
  /// Until everything that was submitted is done and delivered.
  void wait();
  void trim();

 private:
  void make_room(StagingPool& pool, int64_t size);
  CommandBufferHandle encode_transfers();
  void wait_for(WGPUSubmissionIndex submission);
  void collect();

  const Context& context_;
  StagingPool uploads_;
  StagingPool downloads_;
  std::vector<Command> transfers_;
  std::vector<BufferPtr> transferred_;  // Keeps the transfers' buffers alive until they are sent.
  std::deque<WGPUSubmissionIndex> unfinished_;
};

}  // namespace weft::device::webgpu
