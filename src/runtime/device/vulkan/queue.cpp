#include "runtime/device/vulkan/queue.h"

#include "runtime/device/waiting.h"

namespace weft::device::vulkan {
namespace {

// These keep a caller that never flushes, or never waits, from queueing work without end.
constexpr size_t kMaxPending = 256;
constexpr size_t kMaxRunning = 64;

constexpr std::string_view kWorkFailed = "work on the device failed";

}  // namespace

Queue::~Queue() {
  vk().DeviceWaitIdle(context_.device);
  while (!running_.empty()) retire_oldest();
  allocator_.note_finished(last_serial_);
}

void Queue::throw_if_lost() const {
  if (loss_) throw Error(*loss_);
}

void Queue::or_mark_lost(const auto& action) {
  throw_if_lost();
  try {
    action();
  } catch (const Error& error) {
    if (loss_) throw;
    // Not OutOfMemory, which callers answer by trying again.
    loss_.emplace(ErrorKind::Device, fmt::format("{}; open the device again", error.what()));
    vk().DeviceWaitIdle(context_.device);
    running_.splice(running_.end(), pending_);
    while (!running_.empty()) retire_oldest();
    throw_if_lost();
  }
}

Queue::Submission& Queue::pending() {
  if (!pending_.empty()) return pending_.front();
  if (idle_.empty()) {
    const VkFenceCreateInfo info{VK_STRUCTURE_TYPE_FENCE_CREATE_INFO};
    idle_.push_back({.fence = create<FenceHandle>(vk().CreateFence, context_.device, info,
                                                  "cannot make a fence")});
  }
  pending_.splice(pending_.end(), idle_, idle_.begin());
  pending_.front().serial = ++last_serial_;
  return pending_.front();
}

Queue::Submission& Queue::next_with_space() {
  throw_if_lost();
  if (pending().commands >= kMaxPending) flush();
  return pending();
}

void Queue::add(const Copy& copy, bool for_host) {
  Submission& next = next_with_space();
  if (transfers_ == VK_NULL_HANDLE) {
    if (next.transfer_buffers_used == next.transfer_buffers.size()) {
      next.transfer_buffers.push_back(encoder_.make_command_buffer());
    }
    VkCommandBuffer opened = next.transfer_buffers[next.transfer_buffers_used].get();
    encoder_.begin_transfers(opened);
    transfers_ = opened;
    ++next.transfer_buffers_used;
  }
  encoder_.add_transfer(transfers_, copy);
  transfers_are_for_host_ |= for_host;
  buffer_of(copy.from).note_use(next.serial);
  buffer_of(copy.to).note_use(next.serial);
  ++next.commands;
}

void Queue::end_transfers() {
  if (transfers_ == VK_NULL_HANDLE) return;
  encoder_.end_transfers(transfers_, std::exchange(transfers_are_for_host_, false));
  pending().command_buffers.push_back(std::exchange(transfers_, VK_NULL_HANDLE));
}

void Queue::add(const std::shared_ptr<const GpuBatch>& batch) {
  next_with_space();
  // A failure from here on may leave the batch half done.
  or_mark_lost([&] {
    for (const CommandBufferHandle& commands : batch->submissions) {
      commands == batch->submissions.front() ? end_transfers() : flush();
      Submission& next = pending();
      for (GpuBuffer* buffer : batch->buffers) buffer->note_use(next.serial);
      next.command_buffers.push_back(commands.get());
      next.batches.push_back(batch);
      ++next.commands;
    }
  });
}

void Queue::when_finished(ReadCallback callback) {
  throw_if_lost();
  pending().callbacks.push_back(std::move(callback));
}

void Queue::flush() {
  or_mark_lost([&] {
    if (pending_.empty()) return;
    end_transfers();
    const Submission& next = pending();
    const VkSubmitInfo info{
        .sType = VK_STRUCTURE_TYPE_SUBMIT_INFO,
        .commandBufferCount = static_cast<uint32_t>(next.command_buffers.size()),
        .pCommandBuffers = next.command_buffers.data()};
    VkFence fence = next.fence.get();
    check(vk().ResetFences(context_.device, 1, &fence), "cannot submit work to the device");
    check(vk().QueueSubmit(context_.queue, 1, &info, fence), "cannot submit work to the device");
    running_.splice(running_.end(), pending_);
    if (running_.size() > kMaxRunning) wait_for_oldest();
  });
}

void Queue::poll() {
  or_mark_lost([&] {
    while (!running_.empty()) {
      const VkResult status = vk().GetFenceStatus(context_.device, running_.front().fence.get());
      check(status, "{}", kWorkFailed);
      if (status != VK_SUCCESS) return;
      retire_oldest();
    }
  });
}

void Queue::wait_for_oldest() {
  or_mark_lost([&] {
    if (running_.empty()) return;
    VkFence fence = running_.front().fence.get();
    check(vk().WaitForFences(context_.device, 1, &fence, VK_TRUE, UINT64_MAX), "{}", kWorkFailed);
    retire_oldest();
  });
}

void Queue::wait_for_all() {
  poll_for_a_while(context_.adapter.info, [&] {
    poll();
    return running_.empty();
  });
  while (!running_.empty()) wait_for_oldest();
}

void Queue::retire_oldest() {
  Submission& oldest = running_.front();
  // Callbacks run first, because they read staging memory that is then free for reuse.
  for (const ReadCallback& callback : oldest.callbacks) callback(loss_);
  oldest.callbacks.clear();
  oldest.batches.clear();
  oldest.command_buffers.clear();
  oldest.transfer_buffers_used = 0;
  oldest.commands = 0;
  allocator_.note_finished(oldest.serial);
  idle_.splice(idle_.begin(), running_, running_.begin());
}

}  // namespace weft::device::vulkan
