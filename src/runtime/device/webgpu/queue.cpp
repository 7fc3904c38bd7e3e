#include "runtime/device/webgpu/queue.h"

#include <algorithm>

#include "base/parallel.h"
#include "runtime/device/waiting.h"
#include "runtime/device/webgpu/encoder.h"

namespace weft::device::webgpu {
namespace {

// Keeps a caller that never waits from queueing work without end.
constexpr size_t kMaxUnfinished = 64;

}  // namespace

Queue::Queue(Context& context, const StagingObserver& on_staging)
    : context_(context),
      uploads_(context.device.get(), StagingPool::Direction::Upload, on_staging),
      downloads_(context.device.get(), StagingPool::Direction::Download, on_staging) {}

Queue::~Queue() {
  if (!unfinished_.empty()) wait_for(unfinished_.back());
}

void Queue::write(const BufferPtr& buffer, int64_t offset, std::span<const std::byte> bytes) {
  context_.loss.throw_if_set();
  while (!bytes.empty()) {
    const auto part = bytes.first(std::min<size_t>(bytes.size(), kLargestTransfer));
    const int64_t size = whole_words(part.size());
    make_room(uploads_, size);
    const StagingPool::Space space = uploads_.reserve(size);
    transfers_.emplace_back(Copy{space.range, {buffer.get(), offset, size}});
    transferred_.push_back(buffer);
    copy_bytes(part, space.bytes);
    std::fill(space.bytes + part.size(), space.bytes + size, std::byte{0});
    bytes = bytes.subspan(part.size());
    offset += size;
  }
}

void Queue::read(const BufferPtr& buffer, int64_t offset, std::span<std::byte> destination,
                 ReadCallback on_done) {
  context_.loss.throw_if_set();
  if (destination.empty()) return on_done(std::nullopt);

  // Every part holds the callback, which may be what keeps the destination alive.
  struct Reading {
    ReadCallback on_done;
    size_t missing_bytes;
    std::optional<Error> error;
  };
  const auto reading = std::make_shared<Reading>(Reading{std::move(on_done), destination.size()});
  while (!destination.empty()) {
    const auto part = destination.first(std::min<size_t>(destination.size(), kLargestTransfer));
    const auto deliver = [this, reading, part](const std::byte* bytes) {
      if (bytes != nullptr && !context_.loss.get()) {
        copy_bytes({bytes, part.size()}, part.data());
      } else {
        reading->error =
            context_.loss.get().value_or(Error(ErrorKind::Device, "a device read failed"));
      }
      reading->missing_bytes -= part.size();
      if (reading->missing_bytes == 0) reading->on_done(reading->error);
    };
    const int64_t size = whole_words(part.size());
    make_room(downloads_, size);
    const StagingPool::Space space = downloads_.reserve(size, deliver);
    transfers_.emplace_back(Copy{{buffer.get(), offset, size}, space.range});
    transferred_.push_back(buffer);
    destination = destination.subspan(part.size());
    offset += size;
  }
}

void Queue::make_room(StagingPool& pool, int64_t size) {
  if (pool.has_room(size)) return;
  poll();
  context_.loss.throw_if_set();
  while (!pool.has_room(size) && pool.is_congested()) {
    flush();
    if (const auto oldest = pool.oldest_submission()) wait_for(*oldest);
  }
}

void Queue::lose(const Error& cause) {
  context_.loss.set(cause.what());
  transfers_.clear();
  transferred_.clear();
  uploads_.abandon();
  downloads_.abandon();
  throw Error(*context_.loss.get());
}

void Queue::submit(std::span<const Command> commands) {
  context_.loss.throw_if_set();
  if (transfers_.empty() && commands.empty()) return;
  send(encode(context_.device.get(), transfers_, commands));
}

void Queue::flush() {
  or_mark_lost([&] { submit({}); });
}

void Queue::send(const CommandBufferHandle& commands) {
  or_mark_lost([&] {
    uploads_.before_submit();
    check("cannot write to the device");
    context_.loss.throw_if_set();  // Submitting to a lost device aborts.
    WGPUCommandBuffer buffer = commands.get();
    const auto submission = wgpu().QueueSubmitForIndex(context_.queue.get(), 1, &buffer);
    unfinished_.push_back(submission);
    uploads_.after_submit(submission);
    downloads_.after_submit(submission);
    transfers_.clear();
    transferred_.clear();
    check("cannot submit work to the device");
  });
  if (unfinished_.size() > kMaxUnfinished) wait_for(unfinished_[kMaxUnfinished / 2]);
}

void Queue::poll() {
  if (unfinished_.empty()) return;
  // The header promises 32 bits, but the library returns a one-byte bool and leaves the rest as is.
  const auto is_idle = static_cast<uint8_t>(wgpu().DevicePoll(context_.device.get(), 0, nullptr));
  if (is_idle != 0) unfinished_.clear();
  collect();
}

void Queue::wait() {
  poll_for_a_while(context_.info, [&] {
    poll();
    return unfinished_.empty();
  });
  if (!unfinished_.empty()) wait_for(unfinished_.back());
}

void Queue::wait_for(WGPUSubmissionIndex submission) {
  wgpu().DevicePoll(context_.device.get(), 1, &submission);
  while (!unfinished_.empty() && unfinished_.front() <= submission) unfinished_.pop_front();
  collect();
}

void Queue::collect() {
  // Accessing a lost device's buffers aborts.
  const bool is_lost = context_.loss.get().has_value();
  downloads_.collect(is_lost);
  uploads_.collect(is_lost);
  if (const std::optional<Error> error = take_error()) context_.loss.set(error->what());
}

void Queue::trim() {
  uploads_.trim();
  downloads_.trim();
}

}  // namespace weft::device::webgpu
