#include "running.h"

#include <numeric>

#include "base/error.h"
#include "graph/reference/evaluate.h"
#include "support/errors.h"

namespace weft::testing {

std::unique_ptr<onnx::Model> load(const OnnxBuilder& builder) {
  return onnx::Model::from_bytes(builder.bytes(), "m.onnx");
}

model::Arguments arguments_of(const std::vector<Array>& inputs) {
  model::Arguments arguments{.contents = {inputs.begin(), inputs.end()}};
  for (const Array& input : inputs) arguments.shapes.push_back(input.shape());
  return arguments;
}

model::Stage import(onnx::Model& file, const model::Arguments& arguments, model::Sizes sizes) {
  return std::get<model::Stage>(model::build_stage(file, arguments, {.sizes = sizes}));
}

std::string import_error(const OnnxBuilder& builder, const onnx::Limits& limits) {
  const std::vector<std::byte> bytes = builder.bytes();
  const auto zeros = [](const onnx::ExternalTensor& tensor) {
    return Array(tensor.dtype, tensor.shape, std::vector<std::byte>(tensor.length));
  };
  return error_of([&] {
    onnx::Model file({{bytes}, zeros}, "m.onnx");
    file.limits() = limits;
    model::Arguments arguments;
    for (const ValueInfo& input : file.info().inputs) {
      Shape& shape = arguments.shapes.emplace_back();
      for (const AxisInfo& axis : input.shape.value()) shape.push_back(axis.size.value_or(3));
    }
    arguments.contents.resize(arguments.shapes.size());
    for (auto built = model::build_stage(file, arguments); built.index() != 0;
         built = model::build_stage(file, arguments)) {
      const size_t input = std::get<model::ContentsNeeded>(built).input;
      const Shape& shape = arguments.shapes[input];
      const std::vector<int> ones(decide_value(product(to_dims(shape))), 1);
      arguments.contents[input] = Array(shape, ones).astype(file.info().inputs[input].dtype);
    }
  });
}

Array run(onnx::Model& file, const std::vector<Array>& inputs) {
  const model::Arguments arguments = arguments_of(inputs);
  model::Stage stage = import(file, arguments);
  // With its sizes known, a short loop is unrolled.
  if (stage.next) stage = import(file, arguments, model::Sizes::Static);
  ensure(!stage.next, "the model runs in stages");
  return reference::evaluate(stage.graph.outputs, inputs, file.weights(),
                             stage.shape_class.match(arguments).value(), stage.graph.sources)
      .front();
}

Array run(const OnnxBuilder& builder, const std::vector<Array>& inputs) {
  const auto model = load(builder);
  return run(*model, inputs);
}

Array counting(const Shape& shape) {
  std::vector<float> values(decide_value(product(to_dims(shape))));
  std::iota(values.begin(), values.end(), 0.0F);
  return {shape, values};
}

}  // namespace weft::testing
