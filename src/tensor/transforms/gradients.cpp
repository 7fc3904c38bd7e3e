#include <weft/ops.h>
#include <weft/transforms.h>

#include <algorithm>
#include <ranges>

#include "graph/ops/ops.h"
#include "tensor/dependencies.h"
#include "tensor/nn/support.h"
#include "tensor/transforms/pullback.h"

namespace weft {
namespace {

using detail::Expressions;
using detail::expressions_of;
using detail::Tape;

/// The values that the outputs read and that the tape does not track.
Expressions constants_of(const detail::Trace& trace) {
  Expressions constants;
  detail::ExpressionSet needed;
  const auto need = [&](const Expressions& values) {
    for (const detail::ExpressionPtr& x : values) {
      if (needed.insert(x.get()).second && !trace.tracked.contains(x.get())) constants.push_back(x);
    }
  };
  need(trace.outputs);
  for (const Tape::Entry& entry : std::views::reverse(trace.entries)) {
    const auto is_needed = [&](const detail::ExpressionPtr& x) { return needed.contains(x.get()); };
    if (std::ranges::any_of(entry.results, is_needed)) need(entry.operands);
  }
  return constants;
}

/// Throws where the gradient would silently miss a term.
void check_constants(std::string_view who, const detail::Trace& trace) {
  if (trace.variables.empty()) return;
  const Expressions constants = constants_of(trace);
  const bool is_constant = constants == trace.outputs;
  detail::ExpressionSet variables;
  for (const detail::ExpressionPtr& x : trace.variables) variables.insert(x.get());
  if (detail::is_computed_from(constants, variables, /*through_state=*/is_constant)) {
    fail(ErrorKind::InvalidArgument,
         "{}: the result depends on a tensor that was computed from the parameters before the "
         "call; make the forward pass inside the function, or detach that tensor for a constant",
         who);
  }
  if (is_constant && !constants.empty() && constants[0]->device != trace.variables[0]->device) {
    fail(ErrorKind::InvalidArgument,
         "{}: the result is on another device than the variables, and no gradient flows between "
         "devices except through x.to(device)",
         who);
  }
}

void check_function(std::string_view who, bool is_given) {
  if (!is_given) fail(ErrorKind::InvalidArgument, "{}: a function is empty", who);
}

detail::Trace trace(std::string_view who, const std::function<Tensors()>& fn,
                    const Tensors& variables) {
  detail::Trace traced{expressions_of(variables)};
  std::optional<Tape> tape;
  for (const Tensor& x : variables)
    detail::check_same_device(who, variables[0].device(), x.device());
  if (!variables.empty()) tape.emplace(traced.variables);
  traced.outputs = expressions_of(fn());
  if (tape) traced.entries = tape->take_entries();
  for (const detail::ExpressionPtr& x : traced.variables) traced.tracked.insert(x.get());
  for (const Tape::Entry& entry : traced.entries) {
    for (const detail::ExpressionPtr& x : entry.results) traced.tracked.insert(x.get());
  }
  check_constants(who, traced);
  return traced;
}

}  // namespace

Tensor detail::differentiate(const std::function<Tensor()>& fn, Tensors& variables) {
  check_function("grad", fn != nullptr);
  for (const Tensor& x : variables) {
    if (is_float(x.dtype())) continue;
    fail(ErrorKind::InvalidArgument, "grad: a variable must be a float, but one is {}",
         nn::describe(x));
  }
  detail::Trace traced = trace("grad", [&] { return Tensors{fn()}; }, variables);
  Tensor value = detail::TensorState::make(traced.outputs.front());
  if (!is_float(value.dtype()) || value.size() != 1) {
    fail(ErrorKind::InvalidArgument,
         "grad: the function must return a float with one element, but returned {}",
         nn::describe(value));
  }
  traced.primal = traced.outputs.front();
  variables = pull_back(traced, {ones(value.shape(), value.dtype(), value.device())});
  return value;
}

void detail::isolate(Tensors& tensors) {
  // Not by `=`, which would tell compiled functions that their tensors were replaced.
  for (const Tensor& x : std::exchange(tensors, {}))
    tensors.push_back(detail::derive("grad", x, std::identity()));
}

Vjp vjp(const TensorFunction& fn, const Tensors& inputs) {
  check_function("vjp", fn != nullptr);
  Tensors variables = inputs;
  detail::isolate(variables);
  const auto traced =
      std::make_shared<const detail::Trace>(trace("vjp", [&] { return fn(variables); }, variables));
  return {
      .outputs = detail::tensors_of(traced->outputs),
      .pullback = [traced](const Tensors& cotangents) { return pull_back(*traced, cotangents); }};
}

Tensor detach(const Tensor& x) { return detail::derive("detach", x, ops::detach); }

TensorFunction custom_gradient(TensorFunction forward, BackwardRule backward) {
  check_function("custom_gradient", forward && backward);
  return [forward = std::move(forward), backward = std::move(backward)](const Tensors& inputs) {
    const Expressions operands = expressions_of(inputs);
    Tensors hidden;
    for (const Tensor& x : inputs) {
      detail::check_same_device("custom_gradient", inputs[0].device(), x.device());
      hidden.push_back(detach(x));
    }
    Tensors outputs = forward(hidden);
    for (const detail::ExpressionPtr& output : expressions_of(outputs)) {
      if (!Tape::is_tracked(output)) continue;
      fail(ErrorKind::InvalidArgument,
           "custom_gradient: the function reads a tensor that is being differentiated, "
           "but is not among its arguments");
    }
    detail::isolate(outputs);
    const Expressions results = expressions_of(outputs);
    Tape::record({results, operands, {}, backward});
    for (const detail::ExpressionPtr& result : results) {
      if (!inputs.empty())
        detail::check_same_device("custom_gradient", inputs[0].device(), result->device);
      const auto lock = detail::TensorContext::of(result->device).lock();
      for (const detail::ExpressionPtr& operand : operands) detail::depend_on(*result, operand);
    }
    return outputs;
  };
}

}  // namespace weft
