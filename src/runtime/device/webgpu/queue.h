// Queue: sends transfers and command buffers to a wgpu device in call order. Transfers wait for the
// next submission, because each submission costs tens of microseconds.
#pragma once

#include <deque>

#include "runtime/device/webgpu/adapter.h"
#include "runtime/device/webgpu/staging.h"

namespace weft::device::webgpu {

class Queue {
 public:
  Queue(Context& context, const StagingObserver& on_staging);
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
  /// Waits until everything that was submitted is done and delivered.
  void wait();
  void trim();

  /// Runs `action`. If that fails, work has been dropped, and so the device counts as lost.
  template <typename Action>
  void or_mark_lost(const Action& action) {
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
