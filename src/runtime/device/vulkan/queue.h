// Queue: batches copies and commands, in order, into few Vulkan submissions, and tracks those until
// they finish. After a failure the queue is lost, and every call throws.
#pragma once

#include <list>

#include "runtime/device/vulkan/encoder.h"

namespace weft::device::vulkan {

class Queue {
 public:
  Queue(const Context& context, Allocator& allocator, Encoder& encoder)
      : context_(context), allocator_(allocator), encoder_(encoder) {}
  ~Queue();
  Queue(const Queue&) = delete;
  Queue& operator=(const Queue&) = delete;

  void throw_if_lost() const;

  /// With `for_host`, the host will read the destination.
  void add(const Copy& copy, bool for_host);
  void add(const std::shared_ptr<const GpuBatch>& batch);
  /// Calls back when all work added so far has finished, or with an error if that work failed.
  void when_finished(ReadCallback callback);

  /// Submits what was added.
  void flush();
  /// These three run the callbacks of finished work. They do not flush.
  void poll();
  void wait_for_oldest();
  void wait_for_all();

 private:
  /// Recycled, so that a warm run creates no Vulkan objects.
  struct Submission {
    Serial serial = 0;
    FenceHandle fence;
    std::vector<VkCommandBuffer> command_buffers;
    std::vector<std::shared_ptr<const GpuBatch>> batches;
    std::vector<CommandBufferHandle> transfer_buffers;
    size_t transfer_buffers_used = 0;
    size_t commands = 0;
    std::vector<ReadCallback> callbacks;
  };

  /// The submission that is being gathered.
  Submission& pending();
  /// Like `pending`, but flushes first if the submission is full.
  Submission& next_with_space();
  void end_transfers();
  void retire_oldest();
  /// Runs `action`. If that fails, work has been dropped, and so the queue is lost.
  void or_mark_lost(const auto& action);

  const Context& context_;
  Allocator& allocator_;
  Encoder& encoder_;
  // A submission cycles through these three lists. The second holds at most one.
  std::list<Submission> idle_;
  std::list<Submission> pending_;
  std::list<Submission> running_;
  Serial last_serial_ = 0;
  VkCommandBuffer transfers_ = VK_NULL_HANDLE;  // Open for more copies.
  bool transfers_are_for_host_ = false;
  std::optional<Error> loss_;
};

}  // namespace weft::device::vulkan
