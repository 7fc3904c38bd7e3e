// What a model declares, and the checks of a caller's inputs against it.
#pragma once

#include <weft/model.h>

#include "engine/engine.h"
#include "onnx/model.h"

namespace weft::api {

ModelInfo describe(const onnx::Model& file);

/// Its shape, if every axis is static.
std::optional<Shape> static_shape(const ValueInfo& value);

/// As `ModelInfo::find_input`, but it throws if there is none.
const ValueInfo& input_named(const ModelInfo& info, const std::string& name);
/// The input that has this position in `arguments`.
const ValueInfo& input_at(const ModelInfo& info, const onnx::Arguments& arguments, size_t position);
bool is_overridable(const ModelInfo& info, const std::string& name);

[[noreturn]] void refuse_missing_input(const ValueInfo& input);
/// Throws unless the declared input can have this type and shape.
void check_input(const ValueInfo& input, DType dtype, const Shape& shape);

/// Converts each array that fits its input but for its type, with a warning. Throws if a value
/// would change by more than the rounding of floats.
NamedArrays with_declared_types(const ModelInfo& info, NamedArrays arrays, Engine& engine);

/// The overridable inputs among `named`. Throws if a name is unknown.
template <typename T>
std::vector<std::string> overridden_by(const ModelInfo& info,
                                       const std::map<std::string, T>& named) {
  std::vector<std::string> names;
  for (const auto& [name, value] : named) {
    if (is_overridable(info, input_named(info, name).name)) names.push_back(name);
  }
  return names;
}

/// The values of the model's inputs in order, and then those of `overridden_by`. Throws if a name
/// is unknown or missing.
template <typename T>
std::vector<T> in_input_order(const ModelInfo& info, const std::map<std::string, T>& named) {
  const std::vector<std::string> overridden = overridden_by(info, named);
  std::vector<T> ordered;
  for (const ValueInfo& input : info.inputs) {
    const auto found = named.find(input.name);
    if (found == named.end()) refuse_missing_input(input);
    ordered.push_back(found->second);
  }
  for (const std::string& name : overridden) ordered.push_back(named.at(name));
  return ordered;
}

}  // namespace weft::api
