// A pass over the parsed model that replaces narrow types (narrow_type.h) with ordinary DTypes.
#pragma once

#include "onnx/proto.h"

namespace weft::onnx {

/// The attribute that holds the number of the narrow type which a node makes or unpacks.
constexpr std::string_view kNarrowAttribute = "narrow_type";
/// The op that unpacks bytes into a tensor of its attribute "shape".
constexpr std::string_view kUnpackOp = "weft.Unpack";
/// The op that returns its input, and fails if an element is not a value of the narrow type.
constexpr std::string_view kCheckNarrowOp = "weft.CheckNarrow";

/// Gives each value of a narrow type the DType that holds it. An IR value does not record its
/// narrow type, so the nodes that need the type get it as kNarrowAttribute.
void widen_narrow_types(proto::Model& model);

}  // namespace weft::onnx
