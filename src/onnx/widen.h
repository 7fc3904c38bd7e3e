#pragma once

#include "onnx/proto.h"

namespace weft::onnx {

/// The attribute that holds the number of the narrow type which a node makes or unpacks.
constexpr std::string_view kNarrowAttribute = "narrow_type";
/// Turns bytes into a tensor of its "shape".
constexpr std::string_view kUnpackOp = "weft.Unpack";
/// Gives its input, and fails if an element is no value of the type.
constexpr std::string_view kCheckNarrowOp = "weft.CheckNarrow";

/// Rewrites the model so that each value of a narrow type has the DType that holds it. A value in
/// a graph does not know what it was, so the nodes that need to are told by kNarrowAttribute.
void widen_narrow_types(proto::Model& model);

}  // namespace weft::onnx
