#include "api/tensor/expression.h"

#include <algorithm>

#include "api/tensor/context.h"
#include "api/tensor/tape.h"
#include "base/error.h"
#include "base/limits.h"
#include "base/release.h"
#include "base/text.h"
#include "ir/primitives.h"

namespace weft::api {
namespace {

/// Graph ops lead their messages with their own name, as in "select: ...".
std::string_view without_op_name(std::string_view message) {
  const size_t end = message.find(' ');
  const bool named = end != std::string_view::npos && message.substr(0, end).ends_with(':');
  return named ? message.substr(end + 1) : message;
}

ExpressionPtr build(std::string_view op, const Device& device,
                    const std::function<ir::Value()>& recipe) {
  try {
    const ir::Value value = recipe();
    Shape shape = evaluate(value->shape(), {});
    checked_dims(shape);
    auto expression = std::make_shared<Expression>(device, value->dtype(), std::move(shape));
    expression->recipe = value;
    return expression;
  } catch (const Error& error) {
    fail(error.kind(), "{}: {}", op, without_op_name(error.what()));
  }
}

}  // namespace

Expression::~Expression() { release_iteratively(operands); }

Tensor derive(std::string_view op, const std::vector<Operand>& operands, const Recipe& recipe) {
  std::vector<ExpressionPtr> tensors;
  ir::Values values;
  for (const Operand& operand : operands) {
    if (const Number* number = operand.number()) {
      values.push_back(ir::full({}, to_scalar(*number)));
      continue;
    }
    const ExpressionPtr& tensor = TensorState::expression_of(*operand.tensor());
    values.push_back(ir::input(std::ssize(tensors), tensor->dtype, to_dims(tensor->shape)));
    tensors.push_back(tensor);
    check_same_device(op, tensors.front()->device, tensor->device);
  }
  if (tensors.empty()) fail(ErrorKind::InvalidArgument, "{}: at least one tensor is needed", op);
  ExpressionPtr result = build(op, tensors.front()->device, [&] { return recipe(values); });
  result->operands = std::move(tensors);
  if (TensorContext::of(result->device).has_tapes() && result->recipe->op() != ir::Op::Detach) {
    Tape::record(result->device, {{result}, result->operands, {result->recipe}});
  }
  return TensorState::make(std::move(result));
}

std::vector<Tensor> derive_all(const Device& device, const Expressions& operands,
                               const ir::Values& recipes) {
  const auto bundle = std::make_shared<Expression>(device, DType::Bool, Shape{});
  bundle->parts = recipes;
  bundle->operands = operands;
  Expressions results;
  std::vector<Tensor> tensors;
  for (const ir::Value& recipe : recipes) {
    auto result =
        std::make_shared<Expression>(device, recipe->dtype(), evaluate(recipe->shape(), {}));
    result->operands = {bundle};
    result->part = results.size();
    tensors.push_back(TensorState::make(results.emplace_back(std::move(result))));
  }
  if (TensorContext::of(device).has_tapes()) Tape::record(device, {results, operands, recipes});
  return tensors;
}

Expressions expressions_of(const std::vector<Tensor>& tensors) {
  Expressions expressions;
  for (const Tensor& tensor : tensors) expressions.push_back(TensorState::expression_of(tensor));
  return expressions;
}

void refuse_placeholder() {
  fail(ErrorKind::InvalidArgument,
       "compile: a tensor has no value inside a compiled function or a custom op; "
       "return it, and read it outside");
}

Tensor derive(std::string_view op, const Tensor& x, const UnaryRecipe& recipe) {
  return derive(op, std::vector<Operand>{x}, [&](const ir::Values& in) { return recipe(in[0]); });
}

Tensor generate(std::string_view op, const Device& device,
                const std::function<ir::Value()>& recipe) {
  Engine::of(device);  // It throws if the device is moved from.
  return TensorState::make(build(op, device, recipe));
}

void check_same_device(std::string_view op, const Device& device, const Device& other) {
  if (device == other) return;
  fail(ErrorKind::InvalidArgument,
       "{}: the tensors are on separately opened devices, {} and {}; "
       "copy one with Tensor(x.to_array(), device)",
       op, device.info().backend, other.info().backend);
}

Dims checked_dims(const Shape& shape) {
  int64_t room = kMostElements;
  for (const int64_t extent : shape) {
    if (extent < 0)
      fail(ErrorKind::InvalidArgument, "the shape {} has a negative extent", list_of(shape));
    room /= std::max<int64_t>(extent, 1);
  }
  if (room == 0) fail(ErrorKind::InvalidArgument, "the shape {} is too large", list_of(shape));
  return to_dims(shape);
}

Scalar to_scalar(const Number& number) {
  return std::visit([](auto value) { return Scalar(value); }, number.value());
}

}  // namespace weft::api
