#include "running.h"

#include <numeric>

#include "base/error.h"
#include "reference/evaluate.h"

namespace weft::testing {

onnx::Model load(const OnnxBuilder& builder) {
  return onnx::Model::from_bytes(builder.bytes(), "m.onnx");
}

onnx::Arguments arguments_of(const std::vector<Array>& inputs) {
  onnx::Arguments arguments{.contents = [inputs](size_t input) { return inputs.at(input); }};
  for (const Array& input : inputs) arguments.shapes.push_back(input.shape());
  return arguments;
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
