#pragma once

#include <vector>

#include "onnx/model.h"
#include "support/onnx_builder.h"

namespace weft::testing {

/// A model called "m.onnx".
onnx::Model load(const OnnxBuilder& builder);

onnx::Arguments arguments_of(const std::vector<Array>& inputs);

/// The first output, from the reference evaluator.
Array run(onnx::Model& model, const std::vector<Array>& inputs);
Array run(const OnnxBuilder& builder, const std::vector<Array>& inputs = {});

/// 0, 1, 2 and so on, as float32.
Array counting(const Shape& shape);

}  // namespace weft::testing
