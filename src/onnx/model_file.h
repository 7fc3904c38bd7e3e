#pragma once

#include "onnx/reader.h"

namespace weft::onnx {

/// Reads all of a model's file but the raw data of its graph's initializers, which is deferred.
ModelFile open_model_file(const std::string& path);

}  // namespace weft::onnx
