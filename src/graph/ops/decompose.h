#pragma once

#include "graph/ops/attention.h"

namespace weft::ops {

/// What a composite means, in simpler ops. These may be composites themselves.
ir::Value decompose(const ir::Value& composite);

// Parts of decompositions that gradients need too.

/// What Normalise multiplies the centred `x` by.
Value inverse_deviation(const Value& x, const std::vector<int>& axes, const Scalar& epsilon);
/// How much each query takes of each value, in at least float32.
Value attention_weights(const Attention& parts);

}  // namespace weft::ops
