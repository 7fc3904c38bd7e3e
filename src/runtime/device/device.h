// Device: the small asynchronous interface that each GPU backend implements, with its buffers,
// programs and commands.
#pragma once

#include <weft/device_info.h>
#include <weft/error.h>

#include <array>
#include <atomic>
#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <variant>
#include <vector>

#include "base/remote_bytes.h"
#include "base/shader_signature.h"
#include "base/target.h"
#include "base/texel_format.h"

namespace weft::device {

/// Something that a Device made. It must not outlive the device, and may be dropped while work that
/// was submitted still uses it.
class Object {
 public:
  Object() = default;
  Object(const Object&) = delete;
  Object& operator=(const Object&) = delete;
  virtual ~Object() = default;
};

/// For a backend that chooses where its buffers lie.
enum class Hint : uint8_t {
  None,
  Growing,     // A larger buffer may soon replace this one.
  RarelyRead,  // Kernels read so little of it that they may do so across the bus.
};

/// What a buffer is made for. Buffers of the same usage can stand in for each other.
struct Usage {
  bool holds_uniforms = false;
  TexelFormat format;

  auto operator<=>(const Usage&) const = default;
};

constexpr Usage kStorage;
constexpr Usage kUniforms{.holds_uniforms = true};

class Buffer : public Object {
 public:
  Buffer(int64_t size, Usage usage) : size_(size), usage_(usage) {}

  /// Later buffers have higher ids; unlike an address, an id is never used again.
  uint64_t id() const { return id_; }
  int64_t size() const { return size_; }
  Usage usage() const { return usage_; }

 private:
  static inline std::atomic<uint64_t> next_id = 1;

  uint64_t id_ = next_id++;
  int64_t size_;
  Usage usage_;
};

class Program : public Object {};
/// A program with its buffers. It does not keep the buffers' memory alive.
class Binding : public Object {};
/// Commands that can be submitted many times, for as long as their buffers live.
class Batch : public Object {};

using BufferPtr = std::shared_ptr<Buffer>;
using ProgramPtr = std::shared_ptr<Program>;
using BindingPtr = std::shared_ptr<Binding>;
using BatchPtr = std::shared_ptr<Batch>;

struct Range {
  Buffer* buffer = nullptr;
  int64_t offset = 0;
  int64_t size = 0;
};

/// A shader in the target's language, whose entry point is `main`. It binds storage buffers, and
/// then any uniforms. compiler/render/glsl.h says what that means for a fragment shader.
struct ProgramSource {
  std::string_view name;
  std::string_view code;
  std::vector<bool> writes;  // For each storage buffer.
  bool has_uniforms = false;
  /// If set, subgroups must be full, and of a size that the target states.
  bool uses_subgroups = false;
  /// Set for a user's WGSL, which declares its own bindings and is not trusted to stay in bounds.
  const ShaderSignature* signature = nullptr;
  /// If set, the last storage buffer is the fault word, which programs may set in any order.
  bool reports_faults = false;
};

struct Dispatch {
  BindingPtr binding;
  /// For a fragment shader: the most texels that one draw should cover, and the number of such runs
  /// of texels.
  std::array<uint32_t, 3> workgroups;
  /// If set, the commands before it go to the GPU on their own, which restarts its watchdog.
  bool starts_submission = false;
};

struct Copy {
  Range from;
  Range to;
};

struct Clear {
  Range range;
};

using Command = std::variant<Dispatch, Copy, Clear>;

inline bool is_dispatch(const Command& command) {
  return std::holds_alternative<Dispatch>(command);
}

/// Removes the commands of one submission, but at most `most`, from the front of `rest`.
std::span<const Command> take_submission(std::span<const Command>& rest, size_t most = SIZE_MAX);

/// Nanoseconds on the device's clock.
struct TimeSpan {
  uint64_t start = 0;
  uint64_t end = 0;
};

/// Converts from the ticks, `period` nanoseconds each, of a counter that wraps at `bits` bits.
void ticks_to_nanoseconds(std::span<TimeSpan> spans, double period, uint32_t bits = 64);

/// Callbacks run inside the device's functions. They must neither throw nor call the device.
using ReadCallback = std::function<void(const std::optional<Error>& error)>;
using TimingCallback = std::function<void(std::span<const TimeSpan> dispatches)>;

/// Gets the size of each staging buffer that is made, and minus that size when it is freed.
using StagingObserver = std::function<void(int64_t bytes)>;

/// How many objects a device has made so far.
struct Counters {
  int64_t buffers = 0;
  int64_t bindings = 0;
  int64_t programs = 0;
  int64_t batches = 0;

  bool operator==(const Counters&) const = default;
};

/// One GPU behind one API, for one thread at a time.
///
/// Writes, submissions and reads take effect in the order of the calls. A call throws if it knows
/// at once that it failed; a failure that shows only later goes to the next read.
///
/// A call that throws OutOfMemory may be retried: it has dropped no work, and has done nothing that
/// is unsafe to repeat. If work is dropped, the device is lost and every later call throws.
class Device : public Object {
 public:
  virtual const DeviceInfo& info() const = 0;
  virtual const Target& target() const = 0;

  /// `size` is a positive multiple of four, as all offsets are multiples of four.
  virtual BufferPtr allocate(int64_t size, Usage usage, Hint hint) = 0;
  /// Compiles in parallel. `on_progress`, if set, is told how many are done.
  virtual std::vector<ProgramPtr> compile(std::span<const ProgramSource> sources,
                                          const std::function<void(size_t)>& on_progress) = 0;
  virtual BindingPtr bind(const ProgramPtr& program, std::span<const Range> ranges) = 0;
  virtual BatchPtr record(std::vector<Command> commands) = 0;

  /// Copies `bytes` before returning, and pads them with zeros to a whole word. A device that keeps
  /// buffers in textures pads to a whole texel, and writes and copies only whole texels.
  virtual void write(const BufferPtr& buffer, int64_t offset, std::span<const std::byte> bytes) = 0;
  /// The same from a file, for a device whose front has given it some.
  virtual void write_remote(const BufferPtr& buffer, int64_t offset, RemoteBytes from,
                            int64_t size);
  /// The batch's buffers must live until the next `flush` or `poll`.
  virtual void submit(const BatchPtr& batch) = 0;
  /// Whether `submit_timed` works.
  virtual bool has_timestamps() const = 0;
  /// Gives the dispatches' times in order, perhaps in several parts.
  virtual void submit_timed(const BatchPtr& batch, TimingCallback on_times) = 0;
  /// Fills `destination`, which must stay valid until `on_done` is called or destroyed.
  virtual void read(const BufferPtr& buffer, int64_t offset, std::span<std::byte> destination,
                    ReadCallback on_done) = 0;

  /// Starts the writes and reads that were deferred for batching.
  virtual void flush() = 0;
  /// Flushes, and runs the callbacks of finished work. With `wait`, waits for all work, and the
  /// wait can be cancelled.
  virtual void poll(bool wait) = 0;
  /// Frees the idle staging buffers.
  virtual void trim() = 0;

  const Counters& counters() const { return counters_; }
  void observe_staging(StagingObserver observer) { on_staging_ = std::move(observer); }

 protected:
  /// For a backend's staging pool: counts each new buffer, and tells `on_staging_`.
  StagingObserver staging_counter() {
    return [this](int64_t bytes) {
      if (bytes > 0) ++counters_.buffers;
      on_staging_(bytes);
    };
  }

  Counters counters_;
  StagingObserver on_staging_ = [](int64_t) {};
};

/// Larger transfers go through staging buffers in parts of this size.
constexpr int64_t kLargestTransfer = 32 << 20;
/// With this much staging memory in flight, a transfer waits for earlier ones where it may.
constexpr int64_t kMaxBytesInFlight = 64 << 20;
/// Small transfers share a staging buffer of at least this size, each on its own cache lines.
constexpr int64_t kSmallestChunk = 16 << 10;
constexpr int64_t kCacheLine = 64;

/// A size in bytes, rounded up to a multiple of four.
constexpr int64_t whole_words(size_t bytes) { return (static_cast<int64_t>(bytes) + 3) / 4 * 4; }

/// Rounds a size up so that buffers can be used again: to a power of two if it is small, and
/// otherwise by no more than a sixteenth.
int64_t size_class(int64_t bytes);

/// `Device::compile`, for a device that can call `compile` on several threads at once.
std::vector<ProgramPtr> compile_in_parallel(
    std::span<const ProgramSource> sources,
    const std::function<ProgramPtr(const ProgramSource&)>& compile,
    const std::function<void(size_t)>& on_progress);

}  // namespace weft::device
