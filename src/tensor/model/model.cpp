// The public Model. tools/ has its members `explain` and `tune`.
#include "base/error.h"
#include "base/stop.h"
#include "model/ahead_of_time.h"
#include "model/inputs.h"
#include "tensor/model/custom_op.h"
#include "tensor/model/loaded_model.h"

namespace weft {
namespace detail {
namespace {

void check_devices(const NamedTensors& tensors, const Device& device) {
  for (const auto& [name, tensor] : tensors) {
    if (tensor.device() == device) continue;
    fail(ErrorKind::InvalidArgument, "input '{}' is not on the model's device", name);
  }
}

template <typename T>
std::map<std::string, T> by_name(std::span<const std::string> names, const std::vector<T>& values) {
  std::map<std::string, T> named;
  for (size_t i = 0; i < values.size(); ++i) named.emplace(names[i], values[i]);
  return named;
}

}  // namespace

LoadedModel::LoadedModel(std::unique_ptr<model::Source> source, Device device,
                         const ModelOptions& options)
    : device_(std::move(device)),
      runner_(std::move(source), engine_of(device_), prepare_options(options), options.size_ranges),
      lazy_(runner_, device_) {
  for (const ValueInfo& output : runner_.info().outputs) output_names_.push_back(output.name);
  if (options.prepare) runner_.prepare_if_static();
  model::AheadOfTime(runner_).finish();
}

model::Runner& LoadedModel::updated_runner() {
  lazy_.update_runner();
  return runner_;
}

std::map<std::string, model::RunValue> LoadedModel::run_values(const model::NamedValues& inputs,
                                                               model::Placement placement,
                                                               const RunOptions& options,
                                                               model::Stream* stream) {
  lazy_.update_runner();
  // The stop scope opens after all realizing, which may overwrite tensors and so must finish.
  const StopScope stop(options.should_stop);
  if (stream != nullptr)
    return by_name(stream->output_names(), stream->start(inputs, placement).wait());
  return by_name(output_names_, model::Run::start(runner_, inputs, placement).wait());
}

NamedArrays LoadedModel::run(const NamedArrays& inputs, const RunOptions& options,
                             model::Stream* stream) {
  const model::NamedValues values(inputs.begin(), inputs.end());
  NamedArrays outputs;
  for (const auto& [name, x] : run_values(values, model::Placement::Host, options, stream)) {
    outputs.emplace(name, x.host.value());
  }
  return outputs;
}

NamedTensors LoadedModel::run(const NamedTensors& inputs, const RunOptions& options,
                              model::Stream* stream) {
  check_devices(inputs, device_);
  Tensors all;
  for (const auto& [name, tensor] : inputs) all.push_back(tensor);
  realize(all);
  model::NamedValues values;
  for (const auto& [name, tensor] : inputs) values.emplace(name, device_array_of(tensor));
  NamedTensors outputs;
  for (const auto& [name, x] : run_values(values, model::Placement::Device, options, stream)) {
    outputs.emplace(name, make_tensor(device_, x.device));
  }
  return outputs;
}

}  // namespace detail

using detail::LoadedModel;

Model Model::load(const std::string& path, const Device& device, const ModelOptions& options) {
  const StopScope stop(options.should_stop);
  auto file = detail::with_custom_ops(onnx::Model::open(path), options.custom_ops, device);
  return Model(std::make_shared<LoadedModel>(std::move(file), device, options));
}

Model Model::load(std::vector<std::byte> bytes, const Device& device, const ModelOptions& options) {
  const StopScope stop(options.should_stop);
  auto file = detail::with_custom_ops(onnx::Model::from_bytes(std::move(bytes)), options.custom_ops,
                                      device);
  return Model(std::make_shared<LoadedModel>(std::move(file), device, options));
}

ModelInfo Model::inspect(const std::string& path) { return onnx::Model::open(path)->info(); }

const ModelInfo& Model::info() const { return loaded_->runner().info(); }
const Device& Model::device() const { return loaded_->device(); }
ModelStatistics Model::statistics() const { return loaded_->runner().statistics(); }

NamedArrays Model::run(const NamedArrays& inputs, const RunOptions& options) const {
  return loaded_->run(inputs, options);
}

template <typename>
NamedTensors Model::run(const NamedTensors& inputs, const RunOptions& options) const {
  return loaded_->run(inputs, options);
}
template NamedTensors Model::run<void>(const NamedTensors&, const RunOptions&) const;

NamedTensors Model::operator()(const NamedTensors& inputs) const {
  model::Arguments arguments;
  const Tensors ordered = model::in_input_order(info(), inputs, arguments);
  detail::check_devices(inputs, device());
  return detail::by_name(loaded_->output_names(), loaded_->lazy().call(ordered, arguments));
}

NamedTensors Model::parameters() const { return loaded_->lazy().variables(/*trainable=*/true); }
NamedTensors Model::buffers() const { return loaded_->lazy().variables(/*trainable=*/false); }

}  // namespace weft
