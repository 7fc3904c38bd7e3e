#pragma once

#include "onnx/external_data.h"
#include "onnx/proto.h"

namespace weft::onnx {

/// Decodes a TensorProto. Raw data is borrowed from `bytes`, which `owner` keeps alive.
proto::Tensor read_tensor(std::string_view bytes, const std::shared_ptr<const void>& owner,
                          ExternalData& external);

}  // namespace weft::onnx
