// Checks a caller's named inputs against what a model declares, and puts them in order.
#pragma once

#include <weft/model_info.h>

#include "engine/engine.h"
#include "model/shape_class.h"

namespace weft::model {

/// The declared shape, if every axis is static.
std::optional<Shape> static_shape(const ValueInfo& value);

/// Like `ModelInfo::find_input`, but throws if the model has no such input.
const ValueInfo& input_named(const ModelInfo& info, const std::string& name);
/// The input that has this position in `arguments`.
const ValueInfo& input_at(const ModelInfo& info, const Arguments& arguments, size_t position);
/// The inputs that `arguments` gives to a first stage, in order.
std::vector<ValueInfo> given_inputs(const ModelInfo& info, const Arguments& arguments);
bool is_overridable(const ModelInfo& info, const std::string& name);

[[noreturn]] void refuse_missing_input(const ValueInfo& input);
/// Throws unless the declared input can have this type and shape.
void check_input(const ValueInfo& input, DType dtype, const Shape& shape);

/// Converts, with a warning, an array that has the input's shape but another type. Throws if a
/// value would change by more than float rounding.
Array with_declared_type(const ValueInfo& input, const Array& array, engine::Engine& engine);

/// Orders `named`: the model's inputs first, then the overridable inputs that are given. Adds the
/// names of the latter to `arguments`. Throws if a name is unknown or missing.
template <typename T>
std::vector<T> in_input_order(const ModelInfo& info, const std::map<std::string, T>& named,
                              Arguments& arguments) {
  for (const auto& [name, value] : named) {
    if (is_overridable(info, input_named(info, name).name)) arguments.overridden.push_back(name);
  }
  std::vector<T> ordered;
  for (const ValueInfo& input : info.inputs) {
    const auto found = named.find(input.name);
    if (found == named.end()) refuse_missing_input(input);
    ordered.push_back(found->second);
  }
  for (const std::string& name : arguments.overridden) ordered.push_back(named.at(name));
  return ordered;
}

}  // namespace weft::model
