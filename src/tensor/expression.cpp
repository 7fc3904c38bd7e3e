#include "tensor/expression.h"

#include <algorithm>

#include "base/error.h"
#include "base/limits.h"
#include "base/release.h"
#include "base/text.h"
#include "graph/ir/primitives.h"
#include "tensor/capture.h"
#include "tensor/context.h"
#include "tensor/tape.h"

namespace weft::detail {
namespace {

/// Graph ops lead their messages with their own name, as in "select: ...".
std::string_view without_op_name(std::string_view message) {
  const size_t end = message.find(' ');
  const bool named = end != std::string_view::npos && message.substr(0, end).ends_with(':');
  return named ? message.substr(end + 1) : message;
}

ExpressionPtr build_expression(std::string_view op, const Device& device,
                               const std::function<ir::Value()>& build) {
  try {
    const ir::Value value = build();
    Shape shape = evaluate(value->shape(), {});
    checked_dims(shape);
    auto expression = new_expression(device, value->dtype(), std::move(shape));
    expression->op = op;
    expression->subgraph = value;
    return expression;
  } catch (const Error& error) {
    fail(error.kind(), "{}: {}", op, without_op_name(error.what()));
  }
}

/// `expression` must have all its operands.
void note_pending(const ExpressionPtr& expression) {
  if (Capture::current() == nullptr) {
    TensorContext::of(expression->device).auto_realizer().note_pending(expression);
  }
}

}  // namespace

Expression::~Expression() { release_iteratively(operands); }

ExpressionPtr new_expression(const Device& device, DType dtype, Shape shape) {
  // Not make_shared: weak references that outlive the expression keep only the control block.
  return std::make_unique<Expression>(device, dtype, std::move(shape));
}

Expressions stored_expressions(const Device& device, std::span<const DeviceArrayPtr> values) {
  const int64_t epoch = TensorContext::of(device).auto_realizer().note_stored(values);
  Expressions expressions;
  for (const DeviceArrayPtr& value : values) {
    expressions.push_back(new_expression(device, value->dtype(), value->shape()));
    expressions.back()->stored = value;
    expressions.back()->epoch = epoch;
  }
  return expressions;
}

Tensor derive(std::string_view op, const std::vector<Operand>& operands, const OpBuilder& build) {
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
  ExpressionPtr result =
      build_expression(op, tensors.front()->device, [&] { return build(values); });
  result->operands = std::move(tensors);
  if (Tape::is_any_open() && result->subgraph->op() != ir::Op::Detach) {
    Tape::record({{result}, result->operands, {result->subgraph}});
  }
  note_pending(result);
  return TensorState::make(std::move(result));
}

std::vector<Tensor> derive_all(const Device& device, const Expressions& operands,
                               const ir::Values& subgraphs) {
  const auto bundle = new_expression(device, DType::Bool, {});
  bundle->parts = subgraphs;
  bundle->operands = operands;
  note_pending(bundle);
  Expressions results;
  for (const ir::Value& subgraph : subgraphs) {
    auto result = new_expression(device, subgraph->dtype(), evaluate(subgraph->shape(), {}));
    result->operands = {bundle};
    result->part = results.size();
    note_pending(result);
    results.push_back(std::move(result));
  }
  if (Tape::is_any_open()) Tape::record({results, operands, subgraphs});
  return tensors_of(results);
}

Tensor with_op_name(std::string_view op, const Tensor& x) {
  const auto lock = TensorContext::of(x.device()).lock();
  TensorState::expression_of(x)->op = op;
  return x;
}

Expressions expressions_of(const std::vector<Tensor>& tensors) {
  Expressions expressions;
  for (const Tensor& tensor : tensors) expressions.push_back(TensorState::expression_of(tensor));
  return expressions;
}

std::vector<Tensor> tensors_of(const Expressions& expressions) {
  std::vector<Tensor> tensors;
  for (const ExpressionPtr& x : expressions) tensors.push_back(TensorState::make(x));
  return tensors;
}

void refuse_placeholder() {
  fail(ErrorKind::InvalidArgument,
       "compile: a tensor has no value inside a compiled function or a custom op; "
       "return it, and read it outside");
}

Tensor derive(std::string_view op, const Tensor& x, const UnaryBuilder& build) {
  return derive(op, std::vector<Operand>{x}, [&](const ir::Values& in) { return build(in[0]); });
}

Tensor generate(std::string_view op, const Device& device,
                const std::function<ir::Value()>& build) {
  engine_of(device);  // Throws if the device is moved from.
  return TensorState::make(build_expression(op, device, build));
}

void check_same_device(std::string_view op, const Device& device, const Device& other) {
  if (device == other) return;
  fail(ErrorKind::InvalidArgument,
       "{}: the tensors are on separately opened devices, {} and {}; "
       "copy one with x.to(device)",
       op, device.info().backend, other.info().backend);
}

Dims checked_dims(const Shape& shape) {
  int64_t room = kMaxElements;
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

}  // namespace weft::detail
