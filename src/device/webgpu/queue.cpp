#include "device/webgpu/queue.h"

#include <algorithm>
#include <chrono>

#include "base/math.h"
#include "device/parallel.h"
#include "device/webgpu/encoder.h"

namespace weft::device::webgpu {
namespace {

constexpr size_t kLargestTransfer = 32 << 20;
// Keeps a caller that never waits from queueing work without end.
constexpr size_t kMostUnfinished = 64;
// To sleep and be woken costs tens of microseconds, which matters only to short runs.
constexpr std::chrono::microseconds kSpinTime(5000);
// A software device needs the core that spinning takes.
constexpr std::chrono::microseconds kSoftwareSpinTime(100);

int64_t whole_words(size_t bytes) { return round_up(static_cast<int64_t>(bytes), 4); }

}  // namespace

Queue::Queue(const Context& context, const std::function<void(int64_t)>& on_staging)
    : context_(context),
      uploads_(context.device.get(), StagingPool::Direction::Upload, on_staging),
      downloads_(context.device.get(), StagingPool::Direction::Download, on_staging) {}

Queue::~Queue() { wait(); }

void Queue::write(const BufferPtr& buffer, int64_t offset, std::span<const std::byte> bytes) {
  while (!bytes.empty()) {
    const auto part = bytes.first(std::min(bytes.size(), kLargestTransfer));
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
  if (destination.empty()) return on_done(context_.loss);

  // Every part holds the callback, which may be what keeps the destination alive.
  struct Reading {
    ReadCallback on_done;
    size_t missing_bytes;
    std::optional<Error> error;
  };
  const auto reading = std::make_shared<Reading>(Reading{std::move(on_done), destination.size()});
  while (!destination.empty()) {
    const auto part = destination.first(std::min(destination.size(), kLargestTransfer));
    const auto deliver = [this, reading, part](const std::byte* bytes) {
      if (bytes != nullptr && !context_.loss) {
        copy_bytes({bytes, part.size()}, part.data());
      } else {
        reading->error = context_.loss.value_or(Error(ErrorKind::Device, "a device read failed"));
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
  while (!pool.has_room(size) && pool.is_congested()) {
    submit();
    if (const auto oldest = pool.oldest_submission()) wait_for(*oldest);
  }
}

CommandBufferHandle Queue::encode_transfers() {
  const std::vector<Command> transfers = std::exchange(transfers_, {});
  try {
    if (context_.loss) throw Error(*context_.loss);  // To submit now would abort.
    return transfers.empty() ? nullptr : encode(context_.device.get(), transfers);
  } catch (const Error&) {
    uploads_.abandon();
    downloads_.abandon();
    throw;
  }
}

void Queue::submit(CommandBufferHandle commands) {
  const std::vector<BufferPtr> transferred = std::exchange(transferred_, {});
  const CommandBufferHandle transfers = encode_transfers();
  std::array<WGPUCommandBuffer, 2> list{};
  size_t count = 0;
  if (transfers) list[count++] = transfers.get();
  if (commands) list[count++] = commands.get();
  if (count == 0) return;

  uploads_.before_submit();
  const auto submission = wgpu().QueueSubmitForIndex(context_.queue.get(), count, list.data());
  uploads_.after_submit(submission);
  downloads_.after_submit(submission);
  unfinished_.push_back(submission);
  check("cannot submit work to the device");
  if (unfinished_.size() > kMostUnfinished) wait_for(unfinished_[kMostUnfinished / 2]);
}

void Queue::poll() {
  if (unfinished_.empty()) return;
  // The header promises 32 bits, but the library returns a one-byte bool and leaves the rest as is.
  const auto is_idle = static_cast<uint8_t>(wgpu().DevicePoll(context_.device.get(), 0, nullptr));
  if (is_idle != 0) unfinished_.clear();
  collect();
}

void Queue::wait() {
  const auto spin_time = context_.info.is_hardware() ? kSpinTime : kSoftwareSpinTime;
  const auto deadline = std::chrono::steady_clock::now() + spin_time;
  while (!unfinished_.empty() && std::chrono::steady_clock::now() < deadline) poll();
  if (!unfinished_.empty()) wait_for(unfinished_.back());
}

void Queue::wait_for(WGPUSubmissionIndex submission) {
  wgpu().DevicePoll(context_.device.get(), 1, &submission);
  while (!unfinished_.empty() && unfinished_.front() <= submission) unfinished_.pop_front();
  collect();
}

void Queue::collect() {
  downloads_.collect();
  uploads_.collect();
}

void Queue::trim() {
  uploads_.trim();
  downloads_.trim();
}

}  // namespace weft::device::webgpu
