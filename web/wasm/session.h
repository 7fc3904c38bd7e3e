// Session: one model on one device, as web/src/session.ts sees it. Nothing here waits. A load or a
// run starts a job and returns its number, and `poll` reports the finished jobs as events.
#pragma once

#include <map>
#include <optional>

#include "engine/gpu_engine.h"
#include "model/ahead_of_time.h"
#include "model/stream.h"
#include "onnx/external_data.h"
#include "web/wasm/json.h"

namespace weft::web {

class Session {
 public:
  explicit Session(std::unique_ptr<device::Device> device);

  engine::GpuEngine& engine() { return engine_; }
  model::Runner& runner() { return runner_.value(); }

  /// Gives the next `load` a file of external data.
  void add_file(std::string location, onnx::FileBytes file);
  uint32_t load(std::string name, const onnx::FileBytes& file, Precision precision);
  /// Declares the range of a dynamic axis, for the next `load`.
  SizeRange& size_range(const std::string& name) { return size_ranges_[name]; }
  /// Compiles for some more of the declared sizes. Gives zero instead of a job once all are done.
  uint32_t compile_ahead();

  /// Both give the next run an input. `reserve_input` is for data that is already on the device,
  /// and returns the buffer that the caller must fill.
  void set_input(std::string name, Array array);
  const device::Buffer& reserve_input(std::string name, DType dtype, Shape shape);
  /// Adds a carried pair for the next `open_stream`, which takes the inputs as initial values.
  void carry(std::string output, std::string input);
  void clear_arguments();

  /// Emits an "output" event for each output left on the device, so that JavaScript can copy it.
  uint32_t run(model::Placement placement);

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
    /// For a job without host outputs, the readback that signals completion. Replaces `run`.
    std::optional<Readback> status;
    std::optional<Json> error;
  };

  uint32_t add(Job job);
  /// Returns whether the job has finished.
  bool advance(uint32_t id, Job& job);
  static void report(uint32_t id, Job& job);

  engine::GpuEngine engine_;
  std::map<std::string, onnx::FileBytes, std::less<>> files_;
  std::optional<model::Runner> runner_;
  SizeRanges size_ranges_;
  std::optional<model::AheadOfTime> ahead_of_time_;
  model::NamedValues inputs_;
  std::map<std::string, std::string> carried_;
  std::map<uint32_t, std::shared_ptr<model::Stream>> streams_;
  std::map<uint32_t, Job> jobs_;
  uint32_t last_id_ = 0;
};

}  // namespace weft::web
