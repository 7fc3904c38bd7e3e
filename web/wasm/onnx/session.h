// Session: one model on one device, as web/src/session.ts sees it. Nothing here waits. A load or a
// run starts a job and returns its number, and `poll` reports the finished jobs as events.
#pragma once

#include <map>
#include <optional>
#include <set>

#include "engine/gpu_engine.h"
#include "model/ahead_of_time.h"
#include "model/stream.h"
#include "web/wasm/json.h"
#include "web/wasm/onnx/files.h"

namespace weft::web {

class Session {
 public:
  explicit Session(std::unique_ptr<device::Device> device);

  engine::GpuEngine& engine() { return engine_; }
  model::Runner& runner() { return runner_.value(); }

  /// The external data for the next `load`.
  Files& files() { return files_; }
  uint32_t load(std::string name, const FileBytes& file, Precision precision);
  /// Declares the range of a dynamic axis, for the next `load`.
  SizeRange& size_range(const std::string& name) { return size_ranges_[name]; }
  /// Compiles for some more of the declared sizes. Gives zero instead of a job once all are done.
  uint32_t compile_ahead();

  /// Both give the next run an input. `reserve_input` is for data that is already on the device,
  /// and returns the buffer that the caller must fill.
  void set_input(std::string name, Array array);
  const device::Buffer& reserve_input(std::string name, DType dtype, Shape shape);
  void set_kept_input(std::string name, uint32_t value);
  /// Has the next run leave an output on the device, and report a number for it instead. If that
  /// output is a cache, a run that is given it back appends to it in place.
  void keep_output(size_t position) { to_keep_.insert(position); }
  /// Adds a carried pair for the next `open_stream`, which takes the inputs as initial values.
  void carry(std::string output, std::string input);
  void clear_arguments();

  /// Emits an "output" event for each output left on the device, so that JavaScript can copy it.
  uint32_t run(model::Placement placement);

  /// Starts a job whose one output is a kept value.
  uint32_t read_kept(uint32_t value);
  /// Where a kept value lies, as in an "output" event. That holds until the next call.
  Json locate_kept(uint32_t value);
  void release_kept(uint32_t value) { kept_.erase(value); }

  uint32_t open_stream();
  model::Stream& stream(uint32_t id) { return *streams_.at(id); }
  /// The stream's last job must have been reported.
  uint32_t run_stream(uint32_t id);
  void close_stream(uint32_t id) { streams_.erase(id); }

  /// Drops a job, which is then never reported. Work that it has submitted still runs.
  void cancel(uint32_t job) { jobs_.erase(job); }
  void poll();

 private:
  struct Job {
    std::shared_ptr<model::Stream> stream;  // Kept alive for the run.
    std::optional<model::Run> run;
    model::Placement placement = model::Placement::Host;
    std::set<size_t> to_keep;
    /// What a job waits for once it has no `run`: its host outputs, or else just a status.
    std::optional<Readback> readback;
    std::vector<model::RunValue> outputs;  // If some are to be kept.
    bool has_host_outputs = false;         // In `readback`.
    std::optional<Json> error;
  };

  uint32_t add(Job job);
  /// Returns whether the job has finished.
  bool advance(uint32_t id, Job& job);
  /// Starts the reads of a run that has launched its last stage, with Placement::Device.
  void collect(uint32_t id, Job& job);
  Json outputs_of(Job& job);
  void report(uint32_t id, Job& job);

  engine::GpuEngine engine_;
  Files files_;
  std::optional<model::Runner> runner_;
  SizeRanges size_ranges_;
  std::optional<model::AheadOfTime> ahead_of_time_;
  model::NamedValues inputs_;
  std::map<std::string, std::string> carried_;
  std::map<uint32_t, std::shared_ptr<model::Stream>> streams_;
  std::set<size_t> to_keep_;
  std::map<uint32_t, model::RunValue> kept_;
  engine::DeviceArrayPtr located_;
  std::map<uint32_t, Job> jobs_;
  uint32_t last_id_ = 0;
};

}  // namespace weft::web
