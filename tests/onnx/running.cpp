#include "running.h"

#include <numeric>

#include "base/error.h"
#include "graph/reference/evaluate.h"
#include "support/errors.h"

namespace weft::testing {

onnx::Model load(const OnnxBuilder& builder) {
  return onnx::Model::from_bytes(builder.bytes(), "m.onnx");
}

onnx::Arguments arguments_of(const std::vector<Array>& inputs) {
  onnx::Arguments arguments{.contents = [inputs](size_t input) { return inputs.at(input); }};
  for (const Array& input : inputs) arguments.shapes.push_back(input.shape());
  return arguments;
}

std::string import_error(const OnnxBuilder& builder, const onnx::Limits& limits) {
  const std::vector<std::byte> bytes = builder.bytes();
  const std::vector<std::byte> zeros(64);
  return error_of([&] {
    auto model = onnx::Model::from_bytes(bytes, nullptr, "m.onnx",
                                         [&](std::string_view) { return onnx::FileBytes{zeros}; });
    model.limits() = limits;
    onnx::Arguments arguments;
    for (const onnx::ValueInfo& input : model.inputs()) {
      Shape& shape = arguments.shapes.emplace_back();
      for (const onnx::Axis& axis : *input.axes) shape.push_back(axis.size.value_or(3));
    }
    arguments.contents = [&](size_t input) {
      const Shape& shape = arguments.shapes[input];
      const std::vector<int> ones(decide_value(product(to_dims(shape))), 1);
      return Array(shape, ones).astype(*model.inputs()[input].dtype);
    };
    model.import(arguments);
  });
}

Array run(onnx::Model& model, const std::vector<Array>& inputs) {
  const onnx::Arguments arguments = arguments_of(inputs);
  onnx::Imported imported = model.import(arguments);
  // With its sizes known, a short loop is unrolled.
  if (imported.next) imported = model.import(arguments, onnx::Sizes::Static);
  ensure(!imported.next, "the model runs in stages");
  return reference::evaluate(imported.graph.outputs, inputs, model.weights(),
                             imported.shape_class.match(arguments).value(), imported.graph.sources)
      .front();
}

Array run(const OnnxBuilder& builder, const std::vector<Array>& inputs) {
  onnx::Model model = load(builder);
  return run(model, inputs);
}

Array counting(const Shape& shape) {
  std::vector<float> values(decide_value(product(to_dims(shape))));
  std::iota(values.begin(), values.end(), 0.0F);
  return {shape, values};
}

}  // namespace weft::testing
