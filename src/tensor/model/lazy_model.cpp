#include "tensor/model/lazy_model.h"

#include <weft/ops.h>

#include "base/error.h"
#include "graph/ir/primitives.h"
#include "graph/ir/rewrite.h"
#include "model/inputs.h"
#include "tensor/context.h"

namespace weft::detail {
namespace {

/// The tensor's stored value, ignoring any Capture. Null while an assignment is pending.
DeviceArrayPtr stored_value(const Tensor& tensor) {
  const auto lock = TensorContext::of(tensor.device()).lock();
  return TensorState::of(tensor).expression()->stored;
}

}  // namespace

NamedTensors LazyModel::variables(bool trainable) {
  const std::lock_guard lock(mutex_);
  NamedTensors named;
  for (const auto& [name, parameter] : uploaded_parameters()) {
    if (parameter.is_trainable == trainable) named.emplace(name, parameter.tensor);
  }
  return named;
}

const std::map<std::string, LazyModel::Parameter>& LazyModel::uploaded_parameters() {
  if (parameters_) return *parameters_;
  std::map<std::string, Parameter> all;
  const model::Runner::Lock lock = runner_.lock();
  for (const auto& [name, variable] : runner_.source().variables()) {
    const Tensor tensor(variable.value, device_);
    all.emplace(name, Parameter{tensor, variable.is_trainable, stored_value(tensor)});
  }
  return parameters_.emplace(std::move(all));
}

void LazyModel::update_runner() {
  const std::lock_guard lock(mutex_);
  if (!parameters_) return;
  Tensors changed;
  std::vector<std::string> names;
  for (const auto& [name, parameter] : *parameters_) {
    const DeviceArrayPtr value = stored_value(parameter.tensor);
    if (value && value == parameter.in_runner.lock()) continue;
    changed.push_back(parameter.tensor);
    names.push_back(name);
  }
  if (changed.empty()) return;
  realize(changed);
  NamedArrays arrays;
  for (size_t i = 0; i < names.size(); ++i) arrays.emplace(names[i], changed[i].to_array());
  {
    const model::Runner::Lock held = runner_.lock();
    runner_.assign_variables(arrays);
  }
  for (auto& [name, parameter] : *parameters_) parameter.in_runner = stored_value(parameter.tensor);
}

ExpressionPtr LazyModel::uploaded(const Array& constant) {
  Constant& known = constants_[{constant.bytes().data(), constant.dtype(), constant.shape()}];
  if (!known.on_device) known = {constant, TensorState::expression_of(Tensor(constant, device_))};
  return known.on_device;
}

const LazyModel::ModelGraph& LazyModel::graph_for(const Tensors& inputs,
                                                  model::Arguments& arguments) {
  const auto fits = [&](const ModelGraph& known) {
    return known.shape_class.match(arguments).has_value();
  };
  const auto read = [&](size_t input) {
    arguments.contents[input] = engine_of(device_).download(device_array_of(inputs[input]));
  };
  while (true) {
    if (const ModelGraph* known = graphs_.find(fits)) {
      const std::optional<size_t> unknown = known->shape_class.unknown_contents(arguments);
      if (!unknown) return *known;
      read(*unknown);
      continue;
    }
    model::Runner::Lock lock = runner_.lock();
    auto built = runner_.build(nullptr, arguments, model::Sizes::Static);
    if (auto* stage = std::get_if<model::Stage>(&built)) {
      return graphs_.add(with_weights_as_inputs(std::move(*stage), arguments));
    }
    lock.unlock();
    read(std::get<model::ContentsNeeded>(built).input);
  }
}

LazyModel::ModelGraph LazyModel::with_weights_as_inputs(model::Stage stage,
                                                        const model::Arguments& arguments) {
  if (stage.next) {
    fail(ErrorKind::Unsupported,
         "a model that runs in stages cannot be called on lazy tensors; the first ends at {}",
         stage.next->place);
  }
  const auto first_constant = std::ssize(arguments.shapes) + 1 + std::ssize(arguments.variables);
  Expressions constants;
  const auto as_input = [&](const ir::Value& original, const ir::Value& rebuilt) {
    if (original->op() != ir::Op::Weight) return rebuilt;
    constants.push_back(uploaded(runner_.source().weights()[original->attributes().index]));
    return ir::input(first_constant + std::ssize(constants) - 1, original->dtype(),
                     original->shape());
  };
  ir::Values outputs = ir::transform(stage.graph, as_input).outputs;
  return {std::move(stage.shape_class), std::move(outputs), std::move(constants), stage.is_random};
}

/// The key is advanced on the device, so that each replay of a compiled step draws new numbers.
Tensor LazyModel::next_key() {
  if (!key_) key_ = Tensor(model::RandomKeys().next(), device_);
  return *key_ += arange(2, DType::U32, device_);
}

Tensors LazyModel::call(const Tensors& inputs, model::Arguments arguments) {
  for (size_t i = 0; i < inputs.size(); ++i) {
    model::check_input(model::input_at(runner_.info(), arguments, i), inputs[i].dtype(),
                       inputs[i].shape());
    arguments.shapes.push_back(inputs[i].shape());
  }
  arguments.contents.resize(inputs.size());
  const std::lock_guard lock(mutex_);
  for (const auto& [name, parameter] : uploaded_parameters()) arguments.variables.push_back(name);
  const ModelGraph& graph = graph_for(inputs, arguments);

  Tensors tensors = inputs;
  tensors.push_back(graph.is_random ? next_key() : zeros({}, DType::U32, device_));
  for (const auto& [name, parameter] : *parameters_) tensors.push_back(parameter.tensor);
  Expressions operands = expressions_of(tensors);
  operands.insert(operands.end(), graph.constants.begin(), graph.constants.end());
  return derive_all(device_, operands, graph.outputs);
}

}  // namespace weft::detail
