#pragma once

#include <string_view>

#include "support/onnx_builder.h"

namespace weft::testing {

/// A model of one node, from a line such as "Pad f32[n,3] i64{0,1,0,1} mode=edge".
///
///     Op@11/2      the op, perhaps with an opset and a number of outputs, "y", "y1" and so on
///     f32[n,3]     an input
///     i64{0,1}     a constant list, and `i64(1)` a constant scalar
///     -            an input that is left out
///     name=value   an integer, a float with a dot, a list `[1,2]`, or else text
OnnxBuilder one_node(std::string_view line);

/// Small valid models of every family of ops, and with subgraphs and functions.
std::vector<OnnxBuilder> sample_models();

}  // namespace weft::testing
