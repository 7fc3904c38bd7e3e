#pragma once

#include <vector>

#include "onnx/model.h"
#include "support/onnx_builder.h"

namespace weft::testing {

/// A model called "m.onnx".
std::unique_ptr<onnx::Model> load(const OnnxBuilder& builder);

model::Arguments arguments_of(const std::vector<Array>& inputs);

/// The first stage, which must not need any contents that `arguments` lacks.
model::Stage import(onnx::Model& file, const model::Arguments& arguments,
                    model::Sizes sizes = model::Sizes::Symbolic);

/// What loading and importing the model throws, with 3 for each dynamic size and ones for the
/// elements of an input. External data is zeros.
std::string import_error(const OnnxBuilder& builder, const onnx::Limits& limits = {});

/// The first output, from the reference evaluator.
Array run(onnx::Model& file, const std::vector<Array>& inputs);
Array run(const OnnxBuilder& builder, const std::vector<Array>& inputs = {});

/// 0, 1, 2 and so on, as float32.
Array counting(const Shape& shape);

}  // namespace weft::testing
