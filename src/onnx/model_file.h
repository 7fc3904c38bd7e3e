// Opens an ONNX file without reading its weights, and recognises files that are mistaken for ONNX.
#pragma once

#include "onnx/external_data.h"

namespace weft::onnx {

/// Loads the whole file except the raw data of the graph's initializers, which is deferred.
ModelFile open_model_file(const std::string& path);

/// Throws, with advice, if `bytes` are empty, are a placeholder, or start with another format's
/// signature. Raw weights could start that way too, so use this only on what should be protobuf.
void check_not_other_format(std::span<const std::byte> bytes);

}  // namespace weft::onnx
