#pragma once

#include <deque>

#include "runtime/device/webgpu/adapter.h"
#include "runtime/device/webgpu/staging.h"

namespace weft::device::webgpu {

/// Sends transfers and command buffers to the device in the order of the calls. Transfers wait for
/// the next submission, as each submission costs tens of microseconds.
class Queue {
 public:
  Queue(Context& context, const std::function<void(int64_t)>& on_staging);
  Queue(const Queue&) = delete;
  Queue& operator=(const Queue&) = delete;
  ~Queue();

  void write(const BufferPtr& buffer, int64_t offset, std::span<const std::byte> bytes);
  void read(const BufferPtr& buffer, int64_t offset, std::span<std::byte> destination,
            ReadCallback on_done);
  /// Sends the waiting transfers, and then `commands`. If wgpu refuses one, nothing is sent.
  void submit(std::span<const Command> commands);
  /// Sends the waiting transfers alone.
  void flush();
  /// `commands` must begin with any transfers that are waiting.
  void send(const CommandBufferHandle& commands);

  void poll();
  /// Until everything that was submitted is done and delivered.
  void wait();
  void trim();

  /// Runs `action`. If that fails, work has been dropped, and so the device counts as lost.
  template <typename Action>
  void or_lose(const Action& action) {
    try {
      context_.loss.throw_if_set();
      action();
    } catch (const Error& error) {
      lose(error);
    }
  }

 private:
  void make_room(StagingPool& pool, int64_t size);
  [[noreturn]] void lose(const Error& cause);
  void wait_for(WGPUSubmissionIndex submission);
  void collect();

  Context& context_;
  StagingPool uploads_;
  StagingPool downloads_;
  std::vector<Command> transfers_;
  std::vector<BufferPtr> transferred_;  // Keeps the transfers' buffers alive until they are sent.
  std::deque<WGPUSubmissionIndex> unfinished_;
};

}  // namespace weft::device::webgpu
