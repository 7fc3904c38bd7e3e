#pragma once

#include "graph/ir/node.h"

namespace weft::onnx {

/// ONNX has no atan2, so exporters write `where(x < 0, where(y > 0, a + pi, a - pi), a)` with
/// `a = atan(y / x)`. That is NaN at the origin, and -pi for pi where `y` is +0, as it is in the
/// first and last bins of a real signal's spectrum.
///
/// Gives the true atan2 if the Select `choice` is that formula, and else `choice` itself.
ir::Value recognise_atan2(const ir::Value& choice);

}  // namespace weft::onnx
