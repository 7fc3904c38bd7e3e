// LoadedModel is the state that copies of a public Model share. It converts between tensors and the
// values of the model layer.
#pragma once

#include <weft/model.h>

#include "model/stream.h"
#include "tensor/model/lazy_model.h"

namespace weft::detail {

class LoadedModel {
 public:
  static LoadedModel& of(const Model& model) { return *model.loaded_; }

  LoadedModel(std::unique_ptr<model::Source> source, Device device, const ModelOptions& options);

  const Device& device() const { return device_; }
  LazyModel& lazy() { return lazy_; }
  model::Runner& runner() { return runner_; }
  /// The runner, updated with any assignments to the parameters.
  model::Runner& updated_runner();

  std::span<const std::string> output_names() const { return output_names_; }

  /// Runs the model and waits for the outputs. A `stream` carries state from run to run.
  NamedArrays run(const NamedArrays& inputs, const RunOptions& options,
                  model::Stream* stream = nullptr);
  NamedTensors run(const NamedTensors& inputs, const RunOptions& options,
                   model::Stream* stream = nullptr);

 private:
  std::map<std::string, model::RunValue> run_values(const model::NamedValues& inputs,
                                                    model::Placement placement,
                                                    const RunOptions& options,
                                                    model::Stream* stream);

  const Device device_;
  model::Runner runner_;
  LazyModel lazy_;
  std::vector<std::string> output_names_;
};

inline engine::PrepareOptions prepare_options(const ModelOptions& options) {
  return {.fuse = options.fuse, .on_progress = options.on_progress, .precision = options.precision};
}

}  // namespace weft::detail
