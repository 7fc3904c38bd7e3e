// Changes an ONNX model field by field, so that it stays protobuf and reaches the ops' importers.
#pragma once

#include <string>
#include <string_view>

namespace weft::testing {

/// `model` with a few changes, some of which take fields from `donor`. If `model` is not protobuf,
/// they are made to `donor`.
std::string mutated_model(std::string_view model, std::string_view donor, unsigned seed);

}  // namespace weft::testing
