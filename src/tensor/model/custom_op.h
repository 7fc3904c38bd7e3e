#pragma once

#include <weft/model.h>

#include "onnx/model.h"

namespace weft::api::custom {

/// `file`, with `ops` defined. They will be given tensors of `device`.
onnx::Model with_ops(onnx::Model file, const std::map<std::string, CustomOp>& ops,
                     const Device& device);

}  // namespace weft::api::custom
