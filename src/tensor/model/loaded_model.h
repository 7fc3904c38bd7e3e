// LoadedModel: what the copies of a public Model share. It converts between tensors and the values
// of the model layer.
#pragma once

#include <weft/model.h>

#include "model/run.h"
#include "tensor/model/lazy_model.h"

namespace weft::detail {

class LoadedModel {
 public:
  static LoadedModel& of(const Model& model) { return *model.loaded_; }

  LoadedModel(std::unique_ptr<model::Source> source, Device device, const ModelOptions& options);

  const Device& device() const { return device_; }
  LazyModel& lazy() { return lazy_; }
  model::Runner& runner() { return runner_; }
  /// The runner, after it has been given what was assigned to the parameters.
  model::Runner& updated_runner();

  /// Realizes the tensors, which must be on the model's device.
  model::NamedValues values_of(const NamedTensors& tensors) const;
  NamedTensors to_tensors(std::span<const std::string> names,
                          const std::vector<model::RunValue>& values) const;
  std::span<const std::string> output_names() const { return output_names_; }

 private:
  const Device device_;
  model::Runner runner_;
  LazyModel lazy_;
  std::vector<std::string> output_names_;
};

NamedArrays to_arrays(std::span<const std::string> names,
                      const std::vector<model::RunValue>& values);

inline engine::PrepareOptions prepare_options(const ModelOptions& options) {
  return {.fuse = options.fuse, .on_progress = options.on_progress, .precision = options.precision};
}

}  // namespace weft::detail
