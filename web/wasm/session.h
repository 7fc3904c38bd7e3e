#pragma once

#include <map>
#include <optional>

#include "api/gpu_engine.h"
#include "api/model_runner.h"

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
  /// With `on_device`, the job's outputs are not read. `on_started` may copy them.
  uint32_t run(bool on_device, const std::function<void(const runtime::Value&)>& on_started);

  void poll();

 private:
  struct Input {
    DType dtype() const { return value->dtype(); }
    const Shape& shape() const { return value->shape(); }

    api::Stored value;
    std::optional<Array> contents;
  };

  uint32_t start_job(std::span<const runtime::Value> values);

  runtime::RuntimePtr runtime_;
  std::shared_ptr<api::Engine> engine_;
  std::map<std::string, onnx::FileBytes, std::less<>> files_;
  std::optional<api::ModelRunner> model_;
  std::map<std::string, Input> inputs_;
  std::map<uint32_t, runtime::Download> jobs_;
  uint32_t last_job_ = 0;
};

}  // namespace weft::web
