// What a model declares, and the checks of a caller's inputs against it.
#pragma once

#include <weft/model.h>

#include "api/engine.h"
#include "onnx/model.h"

namespace weft::api {

ModelInfo describe(const onnx::Model& file);

/// Its shape, if every axis is static.
std::optional<Shape> static_shape(const ValueInfo& value);

[[noreturn]] void refuse_unknown_input(const ModelInfo& info, const std::string& name);
[[noreturn]] void refuse_missing_input(const ValueInfo& input);
/// Throws unless the declared input can have this type and shape.
void check_input(const ValueInfo& input, DType dtype, const Shape& shape);

/// Converts each array that fits its input but for its type, with a warning. Throws if a value
/// would change by more than the rounding of floats.
NamedArrays with_declared_types(const ModelInfo& info, NamedArrays arrays, Engine& engine);

/// The values in the order of the model's inputs. Throws if a name is unknown or missing.
template <typename T>
std::vector<T> in_input_order(const ModelInfo& info, const std::map<std::string, T>& named) {
  for (const auto& [name, value] : named) {
    if (std::ranges::count(info.inputs, name, &ValueInfo::name) == 0) {
      refuse_unknown_input(info, name);
    }
  }
  std::vector<T> ordered;
  for (const ValueInfo& input : info.inputs) {
    const auto found = named.find(input.name);
    if (found == named.end()) refuse_missing_input(input);
    ordered.push_back(found->second);
  }
  return ordered;
}

}  // namespace weft::api
