#pragma once

#include <span>

#include "onnx/external_data.h"
#include "onnx/proto.h"

namespace weft::onnx {

/// These parse in place. Their errors leave it to the caller to name the file.
proto::Model read_model(const ModelFile& file);
NamedArray read_lone_tensor(const ModelFile& file);

}  // namespace weft::onnx
