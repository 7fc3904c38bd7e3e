#include "tensor/model/custom_op.h"

#include <algorithm>

#include "base/error.h"
#include "graph/ir/instantiate.h"
#include "onnx/external_op.h"
#include "tensor/capture.h"
#include "tensor/lowering.h"

namespace weft::detail {
namespace {

OpAttribute to_attribute(const onnx::Call::Binding& binding) {
  using Type = onnx::proto::Attribute::Type;
  const onnx::proto::Attribute& given = *binding.attribute;
  // The file may leave out a single value that is zero or empty.
  const auto single = [](const auto& list) {
    return list.empty() ? typename std::decay_t<decltype(list)>::value_type() : list.front();
  };
  switch (given.type) {
    case Type::Int: return single(given.ints);
    case Type::Float: return double{single(given.floats)};
    case Type::String: return std::string(single(given.strings));
    case Type::Ints: return given.ints;
    case Type::Floats: return std::vector<double>(given.floats.begin(), given.floats.end());
    case Type::Strings: return std::vector<std::string>(given.strings.begin(), given.strings.end());
    default: break;
  }
  if (given.type != Type::Tensor || !given.tensor.array) {
    fail(ErrorKind::Unsupported, "attribute '{}' is of a kind that a custom op cannot take",
         binding.name);
  }
  // A copy, since the op may keep it for longer than the model lives.
  const Array& array = *given.tensor.array;
  return Array(array.dtype(), array.shape(), {array.bytes().begin(), array.bytes().end()});
}

/// Calls a user's function on placeholder tensors, and inlines the traced ops in the model's graph.
class TracedOp final : public onnx::ExternalOp {
 public:
  TracedOp(CustomOp function, Device device)
      : function_(std::move(function)), device_(std::move(device)) {}

  ir::Values build(const ir::Values& inputs, const std::vector<onnx::Call::Binding>& bindings,
                   onnx::Weights& weights) const override {
    OpAttributes attributes;
    for (const onnx::Call::Binding& binding : bindings) {
      attributes.try_emplace(std::string(binding.name), to_attribute(binding));
    }
    // The model's graph outlives any compiled function that happens to import it.
    const Capture::Pause pause;
    Expressions placeholders;
    std::vector<Tensor> tensors;
    for (const ir::Value& input : inputs) {
      placeholders.push_back(input ? placeholder_for(*input) : nullptr);
      tensors.push_back(input ? TensorState::make(placeholders.back()) : Tensor());
    }
    const Expressions results = expressions_of(function_(tensors, attributes));
    for (const ExpressionPtr& result : results) {
      check_same_device("the custom op's result", device_, result->device);
    }

    const auto lock = TensorContext::of(device_).lock();
    Lowering lowering;
    ir::Values outputs;
    for (const ExpressionPtr& result : results) outputs.push_back(lowering.walk(result).value);
    ir::Values operands;
    for (const Expression* leaf : lowering.leaves()) {
      const auto given = std::ranges::find(placeholders, leaf, &ExpressionPtr::get);
      if (given != placeholders.end()) {
        operands.push_back(inputs[given - placeholders.begin()]);
      } else if (leaf->stored) {
        operands.push_back(weights.constant(engine_of(device_).download(leaf->stored)));
      } else {
        fail(ErrorKind::InvalidArgument, "the custom op uses a tensor from another of its calls");
      }
    }
    return ir::instantiate(outputs, operands);
  }

 private:
  /// A Tensor's shape is static, so this specialises the model's shape class to the current sizes.
  ExpressionPtr placeholder_for(const ir::Node& input) const {
    Shape shape;
    for (const Dim& extent : input.shape()) shape.push_back(decide_value(extent));
    return std::make_shared<Expression>(device_, input.dtype(), std::move(shape));
  }

  CustomOp function_;
  Device device_;
};

}  // namespace

std::unique_ptr<onnx::Model> with_custom_ops(std::unique_ptr<onnx::Model> file,
                                             const std::map<std::string, CustomOp>& ops,
                                             const Device& device) {
  for (const auto& [name, function] : ops) {
    if (!function) fail(ErrorKind::InvalidArgument, "the custom op '{}' has no function", name);
    file->define_op(name, std::make_shared<TracedOp>(function, device));
  }
  return file;
}

}  // namespace weft::detail
