// Parses an ONNX model, or a single TensorProto, into the structs of proto.h.
#pragma once

#include "onnx/external_data.h"
#include "onnx/proto.h"

namespace weft::onnx {

/// The results point into the file's bytes. Errors do not name the file; the caller adds that.
proto::Model read_model(const ModelFile& file);
NamedArray read_lone_tensor(const ModelFile& file);

}  // namespace weft::onnx
