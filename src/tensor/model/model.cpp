// The public Model. tools/ has its members `explain` and `tune`.
#include "base/stop.h"
#include "model/inputs.h"
#include "tensor/context.h"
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

template <typename T, typename Value, typename Convert>
std::map<std::string, T> by_name(std::span<const std::string> names,
                                 const std::vector<Value>& values, const Convert& convert) {
  std::map<std::string, T> named;
  for (size_t i = 0; i < values.size(); ++i) named.emplace(names[i], convert(values[i]));
  return named;
}

}  // namespace

LoadedModel::LoadedModel(std::unique_ptr<model::Source> source, Device device,
                         const ModelOptions& options)
    : device_(std::move(device)),
      runner_(std::move(source), engine_of(device_), prepare_options(options)),
      lazy_(runner_, device_) {
  for (const ValueInfo& output : runner_.info().outputs) output_names_.push_back(output.name);
  if (options.prepare) runner_.prepare_if_static();
}

model::Runner& LoadedModel::updated_runner() {
  lazy_.update_runner();
  return runner_;
}

model::NamedValues LoadedModel::values_of(const NamedTensors& tensors) const {
  check_devices(tensors, device_);
  Tensors all;
  for (const auto& [name, tensor] : tensors) all.push_back(tensor);
  realize(all);
  model::NamedValues values;
  for (const auto& [name, tensor] : tensors) values.emplace(name, device_array_of(tensor));
  return values;
}

NamedTensors LoadedModel::to_tensors(std::span<const std::string> names,
                                     const std::vector<model::RunValue>& values) const {
  return by_name<Tensor>(names, values, [&](auto& x) { return make_tensor(device_, x.device); });
}

NamedArrays to_arrays(std::span<const std::string> names,
                      const std::vector<model::RunValue>& values) {
  return by_name<Array>(names, values, [](auto& x) { return x.host.value(); });
}

}  // namespace detail

using detail::LoadedModel;
using model::Placement;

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
  model::Runner& runner = loaded_->updated_runner();
  const StopScope stop(options.should_stop);
  auto run = model::Run::start(runner, {inputs.begin(), inputs.end()}, Placement::Host);
  return detail::to_arrays(loaded_->output_names(), run.wait());
}

template <typename>
NamedTensors Model::run(const NamedTensors& inputs, const RunOptions& options) const {
  const model::NamedValues values = loaded_->values_of(inputs);
  model::Runner& runner = loaded_->updated_runner();
  // Only now, because realizing may overwrite tensors, and must then run to its end.
  const StopScope stop(options.should_stop);
  auto run = model::Run::start(runner, values, Placement::Device);
  return loaded_->to_tensors(loaded_->output_names(), run.wait());
}
template NamedTensors Model::run<void>(const NamedTensors&, const RunOptions&) const;

NamedTensors Model::operator()(const NamedTensors& inputs) const {
  model::Arguments arguments;
  const Tensors ordered = model::in_input_order(info(), inputs, arguments);
  detail::check_devices(inputs, device());
  return detail::by_name<Tensor>(loaded_->output_names(), loaded_->lazy().call(ordered, arguments),
                                 std::identity());
}

NamedTensors Model::parameters() const { return loaded_->lazy().variables(/*trainable=*/true); }
NamedTensors Model::buffers() const { return loaded_->lazy().variables(/*trainable=*/false); }

}  // namespace weft
