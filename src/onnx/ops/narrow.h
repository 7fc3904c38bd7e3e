// Casts to ONNX's narrow types, such as int4 and float8, as graphs.
#pragma once

#include "onnx/narrow_type.h"
#include "onnx/ops/common.h"

namespace weft::onnx {

/// The narrow type that `widen_narrow_types` attached to the node, or null.
const NarrowType* narrow_type_of(Call& call);

/// Casts `x` to the values of `type`. Integers wrap. Floats round to nearest even, and those too
/// large saturate, or else become infinite or NaN.
Value narrowed(const Value& x, const NarrowType& type, bool saturate);

/// Casts `x` to float8e8m0, a power of two, by the node's `round_mode`. The sign is dropped.
Value to_power_of_two(Call& call, const Value& x, bool saturate);

}  // namespace weft::onnx
