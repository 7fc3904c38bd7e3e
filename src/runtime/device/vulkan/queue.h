#pragma once

#include <list>

#include "runtime/device/vulkan/encoder.h"

namespace weft::device::vulkan {

/// Gathers copies and batches, in order, into as few submissions as it can, and follows those until
/// they finish. Once the queue has failed, it counts as lost, and every call throws.
class Queue {
 public:
  /// Gets an error if the work did not finish.
  using Callback = ReadCallback;

  Queue(const Context& context, Allocator& allocator, Encoder& encoder)
      : context_(context), allocator_(allocator), encoder_(encoder) {}
  ~Queue();
  Queue(const Queue&) = delete;
  Queue& operator=(const Queue&) = delete;

  void throw_if_lost() const;

  /// With `for_host`, the host will read the destination.
  void add(const Copy& copy, bool for_host);
  void add(std::shared_ptr<const GpuBatch> batch);
  /// Calls back when all that was added so far has finished.
  void when_finished(Callback callback);

  /// Submits what was added.
  void flush();
  /// These three call back for what has finished. They do not flush.
  void poll();
  void wait_for_oldest();
  void wait_for_all();

 private:
  /// Used again and again, so that a warm run makes nothing.
  struct Submission {
    Serial serial = 0;
    FenceHandle fence;
    std::vector<VkCommandBuffer> command_buffers;
    std::vector<std::shared_ptr<const GpuBatch>> batches;
    std::vector<CommandBufferHandle> transfer_buffers;
    size_t transfer_buffers_used = 0;
    size_t commands = 0;
    std::vector<Callback> callbacks;
  };

  /// The submission that is being gathered.
  Submission& gathering();
  /// The same, after a flush if it is full.
  Submission& next_with_space();
  void end_transfers();
  void retire_oldest();
  /// Runs `action`. If that fails, work has been dropped, and so the queue is lost.
  void or_lose(const auto& action);

  const Context& context_;
  Allocator& allocator_;
  Encoder& encoder_;
  // A submission goes round these three lists. The second holds at most one.
  std::list<Submission> idle_;
  std::list<Submission> gathering_;
  std::list<Submission> running_;
  Serial last_serial_ = 0;
  VkCommandBuffer transfers_ = VK_NULL_HANDLE;  // Open for more copies.
  bool transfers_are_for_host_ = false;
  std::optional<Error> loss_;
};

}  // namespace weft::device::vulkan
