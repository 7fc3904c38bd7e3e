// Custom ONNX ops: a user's function on tensors, traced into the model's graph.
#pragma once

#include <weft/model.h>

#include "onnx/model.h"

namespace weft::detail {

/// Defines `ops` in `file`, and returns `file`. The ops are called with tensors of `device`.
std::unique_ptr<onnx::Model> with_custom_ops(std::unique_ptr<onnx::Model> file,
                                             const std::map<std::string, CustomOp>& ops,
                                             const Device& device);

}  // namespace weft::detail
