#include <weft/ops.h>
#include <weft/transforms.h>

#include "api/transforms/pullback.h"
#include "base/error.h"
#include "base/text.h"
#include "ops/ops.h"

namespace weft {
namespace {

using api::Expressions;
using api::expressions_of;
using api::Tape;

/// A tape sees only its own device, so the gradient of such a result would be zero in silence.
void check_results_beside(std::string_view who, const Tensors& variables,
                          const Expressions& results) {
  for (const api::ExpressionPtr& result : results) {
    if (variables.empty() || result->device == variables[0].device()) continue;
    fail(ErrorKind::InvalidArgument,
         "{}: the result is on another device than the variables, and no gradient flows between "
         "devices",
         who);
  }
}

void check_function(std::string_view who, bool is_given) {
  if (!is_given) fail(ErrorKind::InvalidArgument, "{}: a function is empty", who);
}

api::Trace trace(std::string_view who, const std::function<Tensors()>& fn,
                 const Tensors& variables) {
  api::Trace traced{expressions_of(variables)};
  std::optional<Tape> tape;
  for (const Tensor& x : variables) api::check_same_device(who, variables[0].device(), x.device());
  if (!variables.empty()) tape.emplace(variables[0].device(), traced.variables);
  traced.outputs = expressions_of(fn());
  check_results_beside(who, variables, traced.outputs);
  if (tape) traced.entries = tape->take_entries();
  return traced;
}

std::string type_of(DType dtype, const Shape& shape) {
  return std::string(name_of(dtype)) + list_of(shape);
}

}  // namespace

Tensor detail::differentiate(const std::function<Tensor()>& fn, Tensors& variables) {
  check_function("grad", fn != nullptr);
  for (const Tensor& x : variables) {
    if (is_float(x.dtype())) continue;
    fail(ErrorKind::InvalidArgument, "grad: a variable must be a float, but one is {}",
         type_of(x.dtype(), x.shape()));
  }
  const api::Trace traced = trace("grad", [&] { return Tensors{fn()}; }, variables);
  Tensor value = api::TensorState::make(traced.outputs.front());
  if (!is_float(value.dtype()) || value.size() != 1) {
    fail(ErrorKind::InvalidArgument,
         "grad: the function must return a float with one element, but returned {}",
         type_of(value.dtype(), value.shape()));
  }
  variables = pull_back(traced, {ones(value.shape(), value.dtype(), value.device())});
  return value;
}

void detail::isolate(Tensors& tensors) {
  for (Tensor& x : tensors) x = api::derive("grad", x, std::identity());
}

Vjp vjp(const TensorFunction& fn, const Tensors& inputs) {
  check_function("vjp", fn != nullptr);
  Tensors variables = inputs;
  detail::isolate(variables);
  const auto traced =
      std::make_shared<const api::Trace>(trace("vjp", [&] { return fn(variables); }, variables));
  Vjp result{
      .pullback = [traced](const Tensors& cotangents) { return pull_back(*traced, cotangents); }};
  for (const api::ExpressionPtr& output : traced->outputs) {
    result.outputs.push_back(api::TensorState::make(output));
  }
  return result;
}

Tensor detach(const Tensor& x) { return api::derive("detach", x, ops::detach); }

TensorFunction custom_gradient(TensorFunction forward, BackwardRule backward) {
  check_function("custom_gradient", forward && backward);
  return [forward = std::move(forward), backward = std::move(backward)](const Tensors& inputs) {
    const Expressions operands = expressions_of(inputs);
    Tensors hidden;
    for (const Tensor& x : inputs) {
      api::check_same_device("custom_gradient", inputs[0].device(), x.device());
      hidden.push_back(detach(x));
    }
    Tensors outputs = forward(hidden);
    check_results_beside("custom_gradient", inputs, expressions_of(outputs));
    for (const api::ExpressionPtr& output : expressions_of(outputs)) {
      if (!Tape::is_tracked(output)) continue;
      fail(ErrorKind::InvalidArgument,
           "custom_gradient: the function reads a tensor that is being differentiated, "
           "but is not among its arguments");
    }
    detail::isolate(outputs);
    if (!inputs.empty()) {
      Tape::record(inputs[0].device(), {expressions_of(outputs), operands, {}, backward});
    }
    return outputs;
  };
}

}  // namespace weft
