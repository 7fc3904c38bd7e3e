#include "runtime/device/vulkan/backend.h"

#include <algorithm>

#include "base/parallel.h"
#include "runtime/device/vulkan/program.h"
#include "runtime/device/vulkan/queue.h"
#include "runtime/device/vulkan/staging.h"

namespace weft::device::vulkan {
namespace {

// Once this much is staged, it is submitted, so that the copy overlaps with further staging.
constexpr int64_t kOverlappedBytes = 4 << 20;

std::byte* bytes_at(const Range& range) { return buffer_of(range).mapped() + range.offset; }

/// Zeroes the rest of the last word of a mapped range, after `size` bytes.
void pad_to_word(const Range& range, size_t size) {
  std::fill(bytes_at(range) + size, bytes_at(range) + range.size, std::byte{0});
}

class GpuDevice final : public Device {
 public:
  explicit GpuDevice(const DeviceOptions& options) : context_(options) {}

  const DeviceInfo& info() const override { return context_.adapter.info; }
  const Target& target() const override { return context_.adapter.target; }

  BufferPtr allocate(int64_t size, Usage usage, Hint hint) override {
    queue_.throw_if_lost();
    const Residence residence = hint == Hint::RarelyRead ? Residence::Host : Residence::Device;
    auto buffer = std::make_shared<GpuBuffer>(allocator_, size, usage, residence, hint);
    ++counters_.buffers;
    return buffer;
  }

  std::vector<ProgramPtr> compile(std::span<const ProgramSource> sources,
                                  const std::function<void(size_t)>& on_progress) override {
    queue_.flush();  // The device works meanwhile.
    std::vector<ProgramPtr> programs = compile_in_parallel(
        sources, [&](const ProgramSource& source) { return compiler_.compile(source); },
        on_progress);
    counters_.programs += std::ssize(programs);
    return programs;
  }

  BindingPtr bind(const ProgramPtr& program, std::span<const Range> ranges) override {
    BindingPtr binding = binder_.bind(program, ranges);
    ++counters_.bindings;
    return binding;
  }

  BatchPtr record(std::vector<Command> commands) override {
    BatchPtr batch = encoder_.make_batch(std::move(commands));
    ++counters_.batches;
    return batch;
  }

  void write(const BufferPtr& buffer, int64_t offset, std::span<const std::byte> bytes) override {
    queue_.throw_if_lost();
    const Range whole{buffer.get(), offset, whole_words(bytes.size())};
    ensure(offset + whole.size <= buffer->size(), "a write exceeds its buffer");
    if (buffer_of(whole).mapped() != nullptr && buffer_of(whole).is_idle()) {
      copy_bytes(bytes, bytes_at(whole));
      return pad_to_word(whole, bytes.size());
    }
    for (size_t done = 0; done < bytes.size(); done += kLargestTransfer) {
      upload(bytes.subspan(done, std::min<size_t>(bytes.size() - done, kLargestTransfer)), *buffer,
             offset + static_cast<int64_t>(done));
    }
  }

  void submit(const BatchPtr& batch) override {
    queue_.add(std::static_pointer_cast<const GpuBatch>(batch));
  }

  bool has_timestamps() const override { return context_.adapter.timestamp_bits > 0; }

  void submit_timed(const BatchPtr& batch, TimingCallback on_times) override {
    ensure(has_timestamps(), "the device has no timestamps");
    const std::vector<Command>& commands = static_cast<const GpuBatch&>(*batch).commands;
    const auto count = static_cast<uint32_t>(std::ranges::count_if(commands, is_dispatch));
    if (count == 0) return submit(batch);

    const VkQueryPoolCreateInfo info{.sType = VK_STRUCTURE_TYPE_QUERY_POOL_CREATE_INFO,
                                     .queryType = VK_QUERY_TYPE_TIMESTAMP,
                                     .queryCount = 2 * count};
    const auto queries = std::make_shared<QueryPoolHandle>(create<QueryPoolHandle>(
        vk().CreateQueryPool, context_.device, info, "cannot make timestamp queries"));
    queue_.add(encoder_.make_batch(commands, queries->get()));
    queue_.when_finished([this, queries, count, on_times = std::move(on_times)](const auto& error) {
      if (error) return;
      if (const auto times = read_times(queries->get(), count); !times.empty()) on_times(times);
    });
  }

  void read(const BufferPtr& buffer, int64_t offset, std::span<std::byte> destination,
            ReadCallback on_done) override {
    ensure(offset + whole_words(destination.size()) <= buffer->size(), "a read exceeds its buffer");
    // Every part holds the callback, which may be what keeps the destination alive.
    const auto shared = std::make_shared<ReadCallback>(std::move(on_done));
    for (size_t done = 0; done < destination.size(); done += kLargestTransfer) {
      const auto part =
          destination.subspan(done, std::min<size_t>(destination.size() - done, kLargestTransfer));
      const Range staged = reserve(downloads_, whole_words(part.size()));
      const Range source{buffer.get(), offset + static_cast<int64_t>(done), staged.size};
      queue_.add(Copy{source, staged}, /*for_host=*/true);
      queue_.when_finished([shared, part, from = bytes_at(staged)](const auto& error) {
        if (!error) copy_bytes({from, part.size()}, part.data());
      });
    }
    queue_.when_finished([shared](const auto& error) { (*shared)(error); });
  }

  void flush() override {
    queue_.flush();
    staged_bytes_ = 0;
  }

  void poll(bool wait) override {
    flush();
    wait ? queue_.wait_for_all() : queue_.poll();
  }

  void trim() override {
    uploads_.trim();
    downloads_.trim();
  }

 private:
  Range reserve(StagingPool& pool, int64_t size) {
    if (!pool.has_room(size)) queue_.poll();
    while (!pool.has_room(size) && pool.is_congested(size)) {
      flush();
      queue_.wait_for_oldest();
    }
    return pool.reserve(size);
  }

  void upload(std::span<const std::byte> bytes, Buffer& buffer, int64_t offset) {
    const Range staged = reserve(uploads_, whole_words(bytes.size()));
    pad_to_word(staged, bytes.size());
    int64_t sent = 0;
    const auto send_until = [&](int64_t end) {
      const int64_t size = end - sent;
      queue_.add(Copy{{staged.buffer, staged.offset + sent, size}, {&buffer, offset + sent, size}},
                 /*for_host=*/false);
      sent = end;
      staged_bytes_ += size;
      if (staged_bytes_ >= kOverlappedBytes) flush();
    };
    copy_bytes(bytes, bytes_at(staged), [&](size_t copied) {
      const auto end = static_cast<int64_t>(copied);
      if (end - sent >= kOverlappedBytes) send_until(end);
    });
    send_until(staged.size);
  }

  /// Empty if the driver fails to return the timestamps.
  std::vector<TimeSpan> read_times(VkQueryPool queries, uint32_t dispatches) const {
    std::vector<TimeSpan> spans(dispatches);
    const VkResult result = vk().GetQueryPoolResults(
        context_.device, queries, 0, 2 * dispatches, spans.size() * sizeof(TimeSpan), spans.data(),
        sizeof(uint64_t), VK_QUERY_RESULT_64_BIT | VK_QUERY_RESULT_WAIT_BIT);
    if (result != VK_SUCCESS) return {};
    const Adapter& adapter = context_.adapter;
    ticks_to_nanoseconds(spans, adapter.properties.limits.timestampPeriod, adapter.timestamp_bits);
    return spans;
  }

  Context context_;
  Allocator allocator_{context_};
  Compiler compiler_{context_};
  Binder binder_{context_.device};
  Encoder encoder_{context_};
  StagingPool uploads_{allocator_, Residence::Upload, staging_counter()};
  StagingPool downloads_{allocator_, Residence::Download, staging_counter()};
  int64_t staged_bytes_ = 0;  // Since the last flush.
  // Declared last, so that its destructor waits for the device before the other members go.
  Queue queue_{context_, allocator_, encoder_};
};

}  // namespace

std::unique_ptr<Device> open(const DeviceOptions& options) {
  return std::make_unique<GpuDevice>(options);
}

}  // namespace weft::device::vulkan
