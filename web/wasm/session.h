#pragma once

#include <map>
#include <optional>

#include "engine/gpu_engine.h"
#include "web/wasm/json.h"
#include "web/wasm/task.h"

namespace weft::web {

/// One model on one device. Nothing here waits: loads and runs start a job and return its number,
/// and `poll` reports the jobs that have finished as events.
class Session {
 public:
  explicit Session(std::unique_ptr<device::Device> device);

  runtime::Runtime& runtime() { return *runtime_; }
  api::ModelRunner& model() { return model_.value(); }

  /// Gives the next `load` a file of external data.
  void add_file(std::string location, onnx::FileBytes file);
  uint32_t load(std::string name, const onnx::FileBytes& file, Precision precision);

  /// These give the next `run` an input. For one that is on the device already, the second returns
  /// the buffer that the caller must fill.
  void set_input(std::string name, Array array);
  const device::Buffer& reserve_input(std::string name, DType dtype, Shape shape);
  void clear_arguments() { arguments_ = {}; }
  /// With `on_device`, the job's outputs are not read, but offered for copying as events.
  uint32_t run(bool on_device);

  /// Gives the next `open_stream` a carried pair. That takes the inputs as its initial values.
  void carry(std::string output, std::string input);
  uint32_t open_stream();
  api::StreamRunner& stream(uint32_t id) { return *streams_.at(id); }
  /// The stream's last job must have been reported.
  uint32_t run_stream(uint32_t id);
  void close_stream(uint32_t id) { streams_.erase(id); }

  /// Drops a job, which is then never reported. What it has given the device still runs.
  void cancel(uint32_t job) { jobs_.erase(job); }
  void poll();

 private:
  struct Arguments {
    NamedArrays on_host;
    std::map<std::string, api::Stored> on_device;
    std::map<std::string, std::string> carried;
  };

  struct Job {
    /// Null for a load.
    std::unique_ptr<Task> task;
    bool on_device = false;
    /// What the task awaits, or once that is finished, its outputs.
    std::optional<runtime::Download> reading;
    std::optional<Json> error;

    bool is_under_way() const { return task && !error && !task->is_finished(); }
  };

  /// Something to read that arrives when the device has done all its work so far.
  runtime::Value marker();
  uint32_t add(Job job);
  void start_reading(uint32_t id, Job& job);
  void resume(uint32_t id, Job& job);
  static void report(uint32_t id, Job& job);

  runtime::RuntimePtr runtime_;
  std::shared_ptr<api::Engine> engine_;
  std::map<std::string, onnx::FileBytes, std::less<>> files_;
  std::optional<api::ModelRunner> model_;
  Arguments arguments_;
  std::map<uint32_t, std::shared_ptr<api::StreamRunner>> streams_;
  std::map<uint32_t, Job> jobs_;
  uint32_t last_id_ = 0;
};

}  // namespace weft::web
