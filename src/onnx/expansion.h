#pragma once

#include "onnx/proto.h"

namespace weft::onnx {

/// Throws if the model's functions call themselves, nest too deeply or expand to too many nodes.
/// It expands nothing, so it takes time in proportion to the file.
void check_expansion(const proto::Model& model);

}  // namespace weft::onnx
