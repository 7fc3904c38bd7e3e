#include "runtime/device/gl/backend.h"

#include <algorithm>

#include "base/math.h"
#include "base/stop.h"
#include "runtime/device/gl/readback.h"
#include "runtime/device/gl/timer.h"

namespace weft::device::gl {
namespace {

// Copying this much costs about as much as a context switch.
constexpr int64_t kMaxDeferredBytes = 256 << 10;

struct GlBatch final : Batch {
  std::vector<Step> steps;
  bool has_run = false;
};

// Reads and small writes are deferred until another call needs the context. A run therefore makes
// the context current only about twice: to submit and to poll.
class GlDevice final : public Device {
 public:
  explicit GlDevice(const DeviceOptions& options)
      : context_(make_context(options)),
        capabilities_(query_capabilities(*context_, options.full_limits)),
        vertex_shader_(make_vertex_shader(*context_)),
        timer_(*context_, capabilities_.has_clock),
        readback_(*context_, staging_counter()) {}

  const DeviceInfo& info() const override { return capabilities_.info; }
  const Target& target() const override { return capabilities_.target; }

  BufferPtr allocate(int64_t size, Usage usage, Hint) override {
    ensure(usage.format.planes <= target().max_planes, "a texture has too many planes");
    const Current current(*context_);
    context_->check_loss();
    BufferPtr buffer;
    if (usage.holds_uniforms) {
      buffer = std::make_shared<UniformBuffer>(*context_, size);
    } else {
      buffer = std::make_shared<Texture>(*context_, size, usage, capabilities_.max_side);
    }
    ++counters_.buffers;
    return buffer;
  }

  std::vector<ProgramPtr> compile(std::span<const ProgramSource> sources,
                                  const std::function<void(size_t)>& on_progress) override {
    std::vector<ProgramPtr> programs = start_compiling(sources);
    for (size_t i = 0; i < programs.size(); ++i) {
      finish_compiling(static_cast<GlProgram&>(*programs[i]));
      if (on_progress) on_progress(i + 1);  // With the application's own context current.
    }
    counters_.programs += std::ssize(programs);
    return programs;
  }

  BindingPtr bind(const ProgramPtr& program, std::span<const Range> ranges) override {
    const Current current(*context_);
    auto binding = std::make_shared<GlBinding>(program, ranges);
    ++counters_.bindings;
    return binding;
  }

  BatchPtr record(std::vector<Command> commands) override {
    const Current current(*context_);
    auto batch = std::make_shared<GlBatch>();
    for (const Command& command : commands) batch->steps.push_back(prepare(command));
    ++counters_.batches;
    return batch;
  }

  void write(const BufferPtr& buffer, int64_t offset, std::span<const std::byte> bytes) override {
    ensure(buffer->usage().format == TexelFormat{}, "only the default format is written");
    ensure(offset % kTexelBytes == 0, "a write must start at a texel");
    ensure(offset + std::ssize(bytes) <= buffer->size(), "a write ends beyond its buffer");
    context_->check_known_loss();
    const auto ours = std::static_pointer_cast<GlBuffer>(buffer);
    if (std::ssize(bytes) <= kMaxDeferredBytes) return defer_write(ours, offset, bytes);

    const Current current(*context_);
    run_deferred();
    const bool is_aligned = reinterpret_cast<uintptr_t>(bytes.data()) % alignof(GLuint) == 0;
    const int64_t direct = is_aligned ? std::ssize(bytes) / kTexelBytes * kTexelBytes : 0;
    if (direct > 0) upload(*ours, offset, bytes.first(direct));
    for (int64_t done = direct; done < std::ssize(bytes); done += kMaxDeferredBytes) {
      defer_write(
          ours, offset + done,
          bytes.subspan(done, std::min<int64_t>(kMaxDeferredBytes, std::ssize(bytes) - done)));
    }
  }

  void submit(const BatchPtr& batch) override {
    submit(static_cast<GlBatch&>(*batch), [](std::span<const Step> steps) {
      Replay replay;
      for (const Step& step : steps) replay.run(step);
    });
  }

  bool has_timestamps() const override { return capabilities_.has_timer; }

  void submit_timed(const BatchPtr& batch, TimingCallback on_times) override {
    ensure(has_timestamps(), "the device has no timestamps");
    submit(static_cast<GlBatch&>(*batch),
           [&](std::span<const Step> steps) { timer_.run(steps, std::move(on_times)); });
  }

  void read(const BufferPtr& buffer, int64_t offset, std::span<std::byte> destination,
            ReadCallback on_done) override {
    if (destination.empty()) return on_done(std::nullopt);
    Texture& texture = plain_texture({buffer.get(), offset, std::ssize(destination)});
    deferred_.emplace_back(
        [this, buffer, &texture, offset, destination, on_done = std::move(on_done)] {
          readback_.start(texture, offset, destination, on_done);
        });
  }

  void flush() override {
    if (deferred_.empty()) return;
    const Current current(*context_);
    run_deferred();
    gl().Flush();
  }

  void poll(bool wait) override {
    if (deferred_.empty() && readback_.is_idle() && timer_.is_idle() && !(wait && is_busy_)) {
      return context_->check_known_loss();
    }
    const Current current(*context_);
    flush();
    if (wait) {
      if (!kIsBrowser && can_stop()) wait_stoppably();
      gl().Finish();
      is_busy_ = false;
    }
    timer_.collect();
    // A caller that has a run's results expects its times too, so reads finish after the timer.
    if (wait || timer_.is_idle()) readback_.collect(wait);
    context_->check_loss();
  }

  void trim() override { readback_.trim(); }

 private:
  std::vector<ProgramPtr> start_compiling(std::span<const ProgramSource> sources) {
    const Current current(*context_);
    context_->check_loss();
    std::vector<ProgramPtr> programs;
    for (const ProgramSource& source : sources) {
      programs.push_back(std::make_shared<GlProgram>(*context_, source, vertex_shader_.get()));
    }
    return programs;
  }

  void finish_compiling(GlProgram& program) {
    const Current current(*context_);
    program.finish();
  }

  void submit(GlBatch& batch, const std::function<void(std::span<const Step>)>& run) {
    const Current current(*context_);
    context_->check_loss();
    run_deferred();
    run(batch.steps);
    gl().Flush();
    is_busy_ = true;
    // glGetError stalls a browser, and a batch that GL accepted once is accepted again.
    if (!kIsBrowser || !batch.has_run) context_->check("cannot submit work to the device");
    batch.has_run = true;
  }

  void wait_stoppably() {
    constexpr auto kTimeout = std::chrono::nanoseconds(kStopInterval).count();
    const FenceHandle fence(*context_, gl().FenceSync(GL_SYNC_GPU_COMMANDS_COMPLETE, 0));
    while (fence.get() != nullptr && gl().ClientWaitSync(fence.get(), GL_SYNC_FLUSH_COMMANDS_BIT,
                                                         kTimeout) == GL_TIMEOUT_EXPIRED) {
      check_stop();
    }
  }

  void defer_write(const std::shared_ptr<GlBuffer>& buffer, int64_t offset,
                   std::span<const std::byte> bytes) {
    if (bytes.empty()) return;
    std::vector<std::byte> padded(round_up(std::ssize(bytes), kTexelBytes));
    std::copy(bytes.begin(), bytes.end(), padded.begin());
    deferred_bytes_ += std::ssize(padded);
    deferred_.emplace_back(
        [this, target = std::weak_ptr(buffer), offset, padded = std::move(padded)] {
          if (const auto alive = target.lock()) upload(*alive, offset, padded);
        });
    if (deferred_bytes_ >= kMaxDeferredBytes) flush();
  }

  void upload(GlBuffer& buffer, int64_t offset, std::span<const std::byte> bytes) {
    if (context_->loss()) return;  // No throw: the deferred reads must report the loss.
    buffer.upload(offset, bytes);
    is_busy_ = true;
    // Some drivers find memory for a texture only when it is first used.
    if (!kIsBrowser) context_->check("cannot write {} bytes to the device", bytes.size());
  }

  /// A write that throws stays queued, because its caller was told that it succeeded.
  void run_deferred() {
    deferred_bytes_ = 0;
    for (; !deferred_.empty(); deferred_.pop_front()) deferred_.front()();
  }

  std::unique_ptr<Context> context_;
  Capabilities capabilities_;
  ShaderHandle vertex_shader_;
  Timer timer_;
  Readback readback_;
  std::deque<std::function<void()>> deferred_;
  int64_t deferred_bytes_ = 0;
  bool is_busy_ = false;  // Whether work was started since the last wait.
};

}  // namespace

std::unique_ptr<Device> open(const DeviceOptions& options) {
  return std::make_unique<GlDevice>(options);
}

}  // namespace weft::device::gl
