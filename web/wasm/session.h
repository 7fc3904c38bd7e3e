#pragma once

#include <map>
#include <optional>

#include "api/gpu_engine.h"
#include "api/model_runner.h"
#include "web/wasm/json.h"

namespace weft::web {

/// One model on one device. Nothing here waits: `load` and `run` start a job and return its number,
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
  void clear_inputs() { inputs_.clear(); }
  /// With `on_device`, the job's outputs are not read, but offered for copying as events.
  uint32_t run(bool on_device);

  void poll();

 private:
  struct Input {
    DType dtype() const { return value->dtype(); }
    const Shape& shape() const { return value->shape(); }

    api::Stored value;
    std::optional<Array> contents;
  };

  struct Job {
    bool on_device = false;
    /// While it has stages to start. Afterwards, `reading` gives the outputs.
    std::optional<api::StagedRun> run;
    std::optional<runtime::Download> reading;
    std::optional<Json> error;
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
  std::map<std::string, Input> inputs_;
  std::map<uint32_t, Job> jobs_;
  uint32_t last_job_ = 0;
};

}  // namespace weft::web
