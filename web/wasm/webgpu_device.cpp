#include "web/wasm/webgpu_device.h"

#include <algorithm>
#include <map>

#include "runtime/device/drivers.h"
#include "web/wasm/json.h"

namespace weft::device::browser {
namespace {

using web::Json;

/// An object that JavaScript holds until it is released.
template <typename Base>
struct Remote : Base {
  template <typename... Args>
  explicit Remote(Handle made, Args... args) : Base(args...), handle(made) {}
  ~Remote() override { weft_gpu_release(handle); }

  Handle handle;
};

template <typename Base>
Handle remote(const Base& object) {
  return static_cast<const Remote<Base>&>(object).handle;
}

struct RemoteBatch final : Remote<Batch> {
  using Remote::Remote;

  size_t dispatches = 0;
};

/// Ranges and commands as the flat numbers that web/src/webgpu/objects.ts reads.
struct Encoding {
  template <typename... Numbers>
  void push(Numbers... values) {
    numbers.insert(numbers.end(), {static_cast<double>(values)...});
  }

  void add(const Range& range) { push(remote(*range.buffer), range.offset, range.size); }
  void add(const Dispatch& dispatch) {
    const auto [x, y, z] = dispatch.workgroups;
    push(0, remote(*dispatch.binding), x, y, z, dispatch.starts_submission);
  }
  void add(const Copy& copy) {
    push(1);
    add(copy.from);
    add(copy.to);
  }
  void add(const Clear& clear) {
    push(2);
    add(clear.range);
  }

  std::vector<double> numbers;
};

int64_t limit(const char* name) { return static_cast<int64_t>(weft_gpu_limit(name)); }

std::optional<Error> device_failure() {
  std::array<char, 1024> message{};
  const int kind = weft_gpu_failure(message.data(), message.size());
  if (kind < 0) return std::nullopt;
  return Error(static_cast<ErrorKind>(kind), message.data());
}

class WebGpuDevice final : public Device {
 public:
  explicit WebGpuDevice(const AdapterTraits& traits)
      : info_{.backend = "webgpu", .kind = traits.kind}, target_(webgpu_target(limit, traits)) {
    target_.subgroup_size = static_cast<int>(limit("subgroupMinSize"));
    target_.max_subgroup_size = static_cast<int>(limit("subgroupMaxSize"));
    if (const auto side = static_cast<int>(limit("subgroupMatrixSide"))) {
      target_.matrix = MatrixShape{side, side, side};
    }
  }

  const DeviceInfo& info() const override { return info_; }
  const Target& target() const override { return target_; }

  BufferPtr allocate(int64_t size, Usage usage, Hint) override {
    ++counters_.buffers;
    const Handle made = weft_gpu_allocate(static_cast<double>(size), usage.holds_uniforms);
    return std::make_shared<Remote<Buffer>>(made, size, usage);
  }

  // Only starts compiling. JavaScript reports progress, and delays work that needs the programs.
  std::vector<ProgramPtr> compile(std::span<const ProgramSource> sources,
                                  const std::function<void(size_t)>&) override {
    std::vector<ProgramPtr> programs;
    for (const ProgramSource& source : sources) {
      const Json json = Json::object({
          {"name", source.name},
          {"code", source.code},
          {"writes", Json::array(source.writes, [](bool writes) { return writes; })},
          {"hasUniforms", source.has_uniforms},
      });
      programs.push_back(std::make_shared<Remote<Program>>(weft_gpu_compile(json.c_str())));
    }
    counters_.programs += std::ssize(programs);
    return programs;
  }

  BindingPtr bind(const ProgramPtr& program, std::span<const Range> ranges) override {
    Encoding encoding;
    for (const Range& range : ranges) encoding.add(range);
    ++counters_.bindings;
    return std::make_shared<Remote<Binding>>(
        weft_gpu_bind(remote(*program), encoding.numbers.data(), encoding.numbers.size()));
  }

  BatchPtr record(std::vector<Command> commands) override {
    Encoding encoding;
    for (const Command& command : commands) {
      std::visit([&](const auto& known) { encoding.add(known); }, command);
    }
    const auto batch = std::make_shared<RemoteBatch>(
        weft_gpu_record(encoding.numbers.data(), encoding.numbers.size()));
    batch->dispatches = std::ranges::count_if(commands, is_dispatch);
    ++counters_.batches;
    return batch;
  }

  void write(const BufferPtr& buffer, int64_t offset, std::span<const std::byte> bytes) override {
    weft_gpu_write(remote(*buffer), static_cast<double>(offset), bytes.data(), bytes.size());
  }

  void write_remote(const BufferPtr& buffer, int64_t offset, RemoteBytes from,
                    int64_t size) override {
    weft_gpu_write_remote(remote(*buffer), static_cast<double>(offset), from.file,
                          static_cast<double>(from.offset), static_cast<double>(size));
  }

  void submit(const BatchPtr& batch) override { weft_gpu_submit(remote(*batch)); }

  bool has_timestamps() const override { return weft_gpu_has("timestamp-query"); }

  void submit_timed(const BatchPtr& batch, TimingCallback on_times) override {
    const auto times =
        std::make_shared<std::vector<TimeSpan>>(static_cast<const RemoteBatch&>(*batch).dispatches);
    requests_[weft_gpu_submit_timed(remote(*batch), times->data())] =
        [times, on_times = std::move(on_times)](const std::optional<Error>& error) {
          if (!error) on_times(*times);
        };
  }

  void read(const BufferPtr& buffer, int64_t offset, std::span<std::byte> destination,
            ReadCallback on_done) override {
    requests_[weft_gpu_read(remote(*buffer), static_cast<double>(offset), destination.data(),
                            destination.size())] = std::move(on_done);
  }

  void flush() override {}

  void poll(bool wait) override {
    if (wait) weft_gpu_wait();
    while (const Handle request = weft_gpu_next_finished()) {
      requests_.extract(request).mapped()(device_failure());
    }
    count_staging();
  }

  void trim() override {
    weft_gpu_trim();
    count_staging();
  }

 private:
  void count_staging() {
    while (const auto bytes = static_cast<int64_t>(weft_gpu_staging_change())) on_staging_(bytes);
  }

  DeviceInfo info_;
  Target target_;
  std::map<Handle, ReadCallback> requests_;
};

}  // namespace

std::unique_ptr<Device> open(const char* name, const char* vendor, bool is_fallback) {
  const auto kind = is_fallback ? std::optional(DeviceKind::Software) : std::nullopt;
  // Firefox names no adapter, and runs on wgpu, so Metal may be underneath.
  return std::make_unique<WebGpuDevice>(
      traits_of({.name = name, .kind = kind, .vendor = vendor, .may_be_metal = *vendor == '\0'}));
}

Handle handle_of(const Buffer& buffer) { return remote(buffer); }

}  // namespace weft::device::browser
