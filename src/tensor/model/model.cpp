#include <weft/model.h>

#include "tensor/model/custom_op.h"
#include "model/runner.h"
#include "tensor/state.h"
#include "tensor/model/lazy_model.h"
#include "tools/tune/tune.h"
#include "base/error.h"
#include "base/stop.h"

namespace weft {

class Model::State {
 public:
  State(onnx::Model file, Device device, const ModelOptions& options)
      : device_(std::move(device)),
        runner_(api::custom::with_ops(std::move(file), options.custom_ops, device_), engine(),
                options),
        lazy_(runner_, device_) {}

  const ModelInfo& info() const { return runner_.info(); }
  const Device& device() const { return device_; }
  ModelStatistics statistics() { return runner_.statistics(); }
  NamedTensors variables(bool trainable) { return lazy_.variables(trainable); }

  api::ModelRunner& runner() { return runner_; }
  void update_parameters() { lazy_.update_runner(); }

  NamedArrays run(const NamedArrays& named, const RunOptions& options) {
    const std::vector<Array> inputs = host_inputs(named);
    update_parameters();
    const StopScope stop(options.should_stop);
    return by_name(runner_.run(inputs, arguments_for(named, inputs)));
  }

  NamedTensors run(const NamedTensors& named, const RunOptions& options) {
    const std::vector<Tensor> tensors = api::in_input_order(info(), named);
    const onnx::Arguments arguments = arguments_for(named, tensors);
    realize(tensors);
    std::vector<api::Stored> inputs;
    for (const Tensor& tensor : tensors) inputs.push_back(api::stored_value(tensor));
    update_parameters();

    // Only now, as realizing may overwrite tensors, and must then go on to its end.
    const StopScope stop(options.should_stop);
    std::vector<Tensor> outputs;
    for (api::Stored& output : runner_.run(inputs, arguments)) {
      outputs.push_back(api::make_tensor(device_, std::move(output)));
    }
    return by_name(outputs);
  }

  NamedTensors call(const NamedTensors& named) {
    const std::vector<Tensor> tensors = api::in_input_order(info(), named);
    return by_name(lazy_.call(tensors, arguments_for(named, tensors)));
  }

  TuneResult tune(const NamedArrays& named, const TuneOptions& options) {
    const std::vector<Array> inputs = host_inputs(named);
    TuneResult result;
    update_parameters();
    runner_.retune(inputs, arguments_for(named, inputs),
                   [&](auto stages) { result = api::tuner::tune(device_, stages, options); });
    return result;
  }

 private:
  api::Engine& engine() const { return api::Engine::of(device_); }

  std::vector<Array> host_inputs(const NamedArrays& named) const {
    return api::in_input_order(info(), api::with_declared_types(info(), named, engine()));
  }

  /// These two are valid while `ordered` is.
  onnx::Arguments arguments_for(const NamedArrays& named, const std::vector<Array>& ordered) const {
    return runner_.checked_arguments(ordered, api::overridden_by(info(), named),
                                     [&](size_t input) { return ordered[input]; });
  }

  onnx::Arguments arguments_for(const NamedTensors& named,
                                const std::vector<Tensor>& ordered) const {
    for (const auto& [name, tensor] : named) {
      if (tensor.device() == device_) continue;
      fail(ErrorKind::InvalidArgument, "input '{}' is not on the model's device", name);
    }
    return runner_.checked_arguments(ordered, api::overridden_by(info(), named), [&](size_t input) {
      return engine().download(api::stored_value(ordered[input]));
    });
  }

  template <typename T>
  std::map<std::string, T> by_name(const std::vector<T>& outputs) const {
    std::map<std::string, T> named;
    for (size_t i = 0; i < outputs.size(); ++i) named.emplace(info().outputs[i].name, outputs[i]);
    return named;
  }

  const Device device_;
  api::ModelRunner runner_;
  api::LazyModel lazy_;
};

api::ModelRunner& api::ModelRunner::of(const Model& model) { return model.state_->runner(); }
void api::ModelRunner::update_parameters(const Model& model) { model.state_->update_parameters(); }

Model Model::load(const std::string& path, const Device& device, const ModelOptions& options) {
  const StopScope stop(options.should_stop);
  return Model(std::make_shared<State>(onnx::Model::open(path), device, options));
}

Model Model::load(std::vector<std::byte> bytes, const Device& device, const ModelOptions& options) {
  const StopScope stop(options.should_stop);
  return Model(std::make_shared<State>(onnx::Model::from_bytes(std::move(bytes)), device, options));
}

ModelInfo Model::inspect(const std::string& path) { return api::describe(onnx::Model::open(path)); }

const ModelInfo& Model::info() const { return state_->info(); }
const Device& Model::device() const { return state_->device(); }

NamedArrays Model::run(const NamedArrays& inputs, const RunOptions& options) const {
  return state_->run(inputs, options);
}

template <typename>
NamedTensors Model::run(const NamedTensors& inputs, const RunOptions& options) const {
  return state_->run(inputs, options);
}
template NamedTensors Model::run<void>(const NamedTensors&, const RunOptions&) const;

NamedTensors Model::operator()(const NamedTensors& inputs) const { return state_->call(inputs); }
NamedTensors Model::parameters() const { return state_->variables(/*trainable=*/true); }
NamedTensors Model::buffers() const { return state_->variables(/*trainable=*/false); }

ModelStatistics Model::statistics() const { return state_->statistics(); }

Explanation Model::explain(const NamedShapes& shapes, const ExplainOptions& options) const {
  state_->update_parameters();
  return state_->runner().explain(shapes, options);
}

TuneResult Model::tune(const NamedArrays& inputs, const TuneOptions& options) const {
  return state_->tune(inputs, options);
}

}  // namespace weft
