#include "runtime/device/webgpu/backend.h"

#include <algorithm>

#include "runtime/device/webgpu/encoder.h"
#include "runtime/device/webgpu/queue.h"

namespace weft::device::webgpu {
namespace {

// A query set holds at most 4096 timestamps.
constexpr size_t kMaxTimedCommands = 2048;

// WebGPU submits a command buffer only once, and wgpu-native 29 leaks an unsubmitted one and its
// device. So nothing is encoded ahead of its run. Instead a batch is submitted in parts that double
// in size, each encoded while the device runs the earlier parts.
constexpr size_t kFirstPart = 10;

struct GpuBatch final : Batch {
  std::vector<Command> commands;
  bool has_run = false;
};

class GpuDevice final : public Device {
 public:
  explicit GpuDevice(const DeviceOptions& options)
      : context_(options), queue_(context_, staging_counter()) {}

  const DeviceInfo& info() const override { return context_.info; }
  const Target& target() const override { return context_.target; }

  BufferPtr allocate(int64_t size, Usage usage, Hint) override {
    const WGPUBufferUsage role =
        usage.holds_uniforms ? WGPUBufferUsage_Uniform : WGPUBufferUsage_Storage;
    auto buffer = std::make_shared<GpuBuffer>(
        handle(), size, usage, role | WGPUBufferUsage_CopySrc | WGPUBufferUsage_CopyDst);
    ++counters_.buffers;
    return buffer;
  }

  std::vector<ProgramPtr> compile(std::span<const ProgramSource> sources,
                                  const std::function<void(size_t)>& on_progress) override {
    const auto compile_one = [device = handle()](const ProgramSource& source) {
      return std::make_shared<GpuProgram>(device, source);
    };
    std::vector<ProgramPtr> programs = compile_in_parallel(sources, compile_one, on_progress);
    counters_.programs += std::ssize(programs);
    return programs;
  }

  BindingPtr bind(const ProgramPtr& program, std::span<const Range> ranges) override {
    auto binding = std::make_shared<GpuBinding>(handle(), program, ranges);
    ++counters_.bindings;
    return binding;
  }

  BatchPtr record(std::vector<Command> commands) override {
    context_.loss.throw_if_set();
    auto batch = std::make_shared<GpuBatch>();
    batch->commands = std::move(commands);
    ++counters_.batches;
    return batch;
  }

  void write(const BufferPtr& buffer, int64_t offset, std::span<const std::byte> bytes) override {
    queue_.write(buffer, offset, bytes);
  }

  void submit(const BatchPtr& batch) override {
    auto& ours = static_cast<GpuBatch&>(*batch);
    std::span<const Command> rest = ours.commands;
    // A batch's first run is cut only for the watchdog, so that a refused command seldom leaves it
    // half done.
    size_t part = ours.has_run ? kFirstPart : rest.size();
    queue_.submit(take_submission(rest, part));
    ours.has_run = true;
    queue_.or_mark_lost([&] {
      while (!rest.empty()) {
        part = std::min(2 * part, rest.size());
        queue_.submit(take_submission(rest, part));
      }
    });
  }

  bool has_timestamps() const override { return context_.has_timestamps; }

  void submit_timed(const BatchPtr& batch, TimingCallback on_times) override {
    ensure(has_timestamps(), "the device has no timestamps");
    std::span<const Command> rest = static_cast<const GpuBatch&>(*batch).commands;
    // A failure may leave the batch half done.
    queue_.or_mark_lost([&] {
      while (!rest.empty()) submit_timed(take_submission(rest, kMaxTimedCommands), on_times);
    });
  }

  void read(const BufferPtr& buffer, int64_t offset, std::span<std::byte> destination,
            ReadCallback on_done) override {
    queue_.read(buffer, offset, destination, std::move(on_done));
  }

  void flush() override { queue_.flush(); }

  void poll(bool wait) override {
    flush();
    wait ? queue_.wait() : queue_.poll();
  }

  void trim() override { queue_.trim(); }

 private:
  WGPUDevice handle() const {
    context_.loss.throw_if_set();
    return context_.device.get();
  }

  void submit_timed(std::span<const Command> commands, const TimingCallback& on_times) {
    const auto count = static_cast<uint32_t>(std::ranges::count_if(commands, is_dispatch));
    if (count == 0) return queue_.submit(commands);

    const WGPUQuerySetDescriptor descriptor{.type = WGPUQueryType_Timestamp, .count = 2 * count};
    const QuerySetHandle queries(wgpu().DeviceCreateQuerySet(handle(), &descriptor));
    check("cannot make timestamp queries");
    const auto ticks =
        std::make_shared<GpuBuffer>(handle(), count * sizeof(TimeSpan), kStorage,
                                    WGPUBufferUsage_QueryResolve | WGPUBufferUsage_CopySrc);
    queue_.flush();
    Encoder encoder(handle());
    uint32_t query = 0;
    for (const Command& command : commands) {
      if (is_dispatch(command)) {
        encoder.add_timed(std::get<Dispatch>(command), queries.get(), query);
        query += 2;
      } else {
        encoder.add(command);
      }
    }
    encoder.resolve(queries.get(), query, *ticks);
    queue_.send(encoder.finish());

    const auto spans = std::make_shared<std::vector<TimeSpan>>(count);
    const double period = wgpu().QueueGetTimestampPeriod(context_.queue.get());
    const auto on_read = [spans, period, on_times](const std::optional<Error>& error) {
      if (error) return;  // The device is lost, which the next call reports.
      ticks_to_nanoseconds(*spans, period);
      on_times(*spans);
    };
    queue_.read(ticks, 0, std::as_writable_bytes(std::span(*spans)), on_read);
  }

  Context context_;
  Queue queue_;
};

}  // namespace

std::unique_ptr<Device> open(const DeviceOptions& options) {
  return std::make_unique<GpuDevice>(options);
}

}  // namespace weft::device::webgpu
