// What the ops of the ai.onnx.ml domain share.
#pragma once

#include "onnx/ops/common.h"

namespace weft::onnx {

/// Throws if the node has this list of strings.
void refuse_strings(Call& call, std::string_view name);

/// `x` as a float32 matrix with a row for each sample. A list is one sample.
Value as_samples(const Value& x);

}  // namespace weft::onnx
