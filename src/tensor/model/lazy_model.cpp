#include "tensor/model/lazy_model.h"

#include <weft/ops.h>

#include <algorithm>

#include "tensor/context.h"
#include "base/error.h"
#include "graph/ir/primitives.h"
#include "graph/ir/rewrite.h"

namespace weft::api {
namespace {

/// Null while an assignment is pending. A Capture's view of the tensor does not count.
Stored present_value(const Tensor& tensor) {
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
  runner_.use_file([&](onnx::Model& file) {
    for (const auto& [name, variable] : file.variables()) {
      const Tensor tensor(variable.value, device_);
      all.emplace(name, Parameter{tensor, variable.is_trainable, present_value(tensor)});
    }
  });
  return parameters_.emplace(std::move(all));
}

void LazyModel::update_runner() {
  const std::lock_guard lock(mutex_);
  if (!parameters_) return;
  Tensors changed;
  std::vector<std::string> names;
  for (const auto& [name, parameter] : *parameters_) {
    const Stored value = present_value(parameter.tensor);
    if (value && value == parameter.in_runner.lock()) continue;
    changed.push_back(parameter.tensor);
    names.push_back(name);
  }
  if (changed.empty()) return;
  realize(changed);
  NamedArrays arrays;
  for (size_t i = 0; i < names.size(); ++i) arrays.emplace(names[i], changed[i].to_array());
  runner_.replace_initializers(arrays);
  for (auto& [name, parameter] : *parameters_)
    parameter.in_runner = present_value(parameter.tensor);
}

ExpressionPtr LazyModel::uploaded(const Array& constant) {
  Constant& known = constants_[{constant.bytes().data(), constant.dtype(), constant.shape()}];
  if (!known.on_device) known = {constant, TensorState::expression_of(Tensor(constant, device_))};
  return known.on_device;
}

LazyModel::Recipe LazyModel::import(const onnx::Arguments& arguments) {
  const auto first_constant = std::ssize(arguments.shapes) + 1 + std::ssize(arguments.variables);
  Recipe recipe;
  runner_.use_file([&](onnx::Model& file) {
    onnx::Imported imported = file.import(arguments, onnx::Sizes::Static);
    if (imported.next) {
      fail(ErrorKind::Unsupported,
           "a model that runs in stages cannot be called on lazy tensors; the first ends at {}",
           imported.next->place);
    }
    const auto as_input = [&](const ir::Value& original, const ir::Value& rebuilt) {
      if (original->op() != ir::Op::Weight) return rebuilt;
      recipe.constants.push_back(uploaded(file.weight(original->attributes().index)));
      return ir::input(first_constant + std::ssize(recipe.constants) - 1, original->dtype(),
                       original->shape());
    };
    recipe.outputs = ir::transform(imported.graph, as_input).outputs;
    recipe.shape_class = std::move(imported.shape_class);
    recipe.is_random = imported.is_random;
  });
  return recipe;
}

/// The key counts runs on the device, so that a compiled step draws anew each time.
Tensor LazyModel::next_key() {
  if (!key_) key_ = Tensor(onnx::RandomKeys().next(), device_);
  return *key_ += arange(2, DType::U32, device_);
}

Tensors LazyModel::call(const Tensors& inputs, onnx::Arguments arguments) {
  const std::lock_guard lock(mutex_);
  for (const auto& [name, parameter] : uploaded_parameters()) arguments.variables.push_back(name);
  const auto fits = [&](const Recipe& known) {
    return known.shape_class.match(arguments).has_value();
  };
  const Recipe& recipe = recipes_.get(fits, [&] { return import(arguments); });

  Tensors tensors = inputs;
  tensors.push_back(recipe.is_random ? next_key() : zeros({}, DType::U32, device_));
  for (const auto& [name, parameter] : *parameters_) tensors.push_back(parameter.tensor);
  Expressions operands = expressions_of(tensors);
  operands.insert(operands.end(), recipe.constants.begin(), recipe.constants.end());
  return derive_all(device_, operands, recipe.outputs);
}

}  // namespace weft::api
