// Decodes a TensorProto, whether its data is raw, in typed fields or external.
#pragma once

#include "onnx/external_data.h"
#include "onnx/proto.h"

namespace weft::onnx {

/// Raw data is borrowed from `bytes`, which lie in `file`.
proto::Tensor read_tensor(std::string_view bytes, const ModelFile& file);

}  // namespace weft::onnx
