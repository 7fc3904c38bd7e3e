#pragma once

#include "onnx/narrow_type.h"
#include "onnx/ops/common.h"

namespace weft::onnx {

/// The narrow type that the node was told of by `widen_narrow_types`, or null.
const NarrowType* narrow_type_of(Call& call);

/// Casts `x` to the values of `type`. Integers wrap. Floats round to nearest even, and those too
/// large saturate, or else become infinite or NaN.
Value narrowed(const Value& x, const NarrowType& type, bool saturate);

}  // namespace weft::onnx
