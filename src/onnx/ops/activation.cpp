#include <cmath>

#include "graph/ops/integers.h"
#include "onnx/ops/log_softmax.h"

namespace weft::onnx {
namespace {

/// As in PyTorch, zero has the slope of the negative side.
Value if_negative(const Value& x, const Value& replacement) {
  return where(ops::less(0, x), x, replacement);
}

/// `alpha * (exp(x / width) - 1)` on the negative side. The positive side must not reach the
/// exponential, whose overflow would make NaN of the gradient.
Value exponential_linear(const Value& x, double alpha, double width = 1) {
  return if_negative(x, mul(ops::exp_minus_one(div(where(ops::less(0, x), 0, x), width)), alpha));
}

Value elu(Call& call, const Value& x) { return exponential_linear(x, call.real("alpha", 1)); }

Value celu(Call& call, const Value& x) {
  const double alpha = call.real("alpha", 1);
  return exponential_linear(x, alpha, alpha);
}

Value selu(Call& call, const Value& x) {
  return mul(exponential_linear(x, call.real("alpha", 1.6732632423543772)),
             call.real("gamma", 1.0507009873554805));
}

/// Clamps to [0, 1]. As in PyTorch, the gradient is zero at both corners.
Value saturated(const Value& x) {
  return ops::extremum(Op::Min, ops::relu(x), 1, ops::Tie::Second);
}

Value hard_sigmoid(Call& call, const Value& x) {
  return saturated(add(mul(x, call.real("alpha", 0.2)), call.real("beta", 0.5)));
}

Value hard_swish(Call&, const Value& x) { return mul(x, saturated(add(mul(x, 1.0 / 6), 0.5))); }

Value softsign(Call&, const Value& x) { return div(x, add(unary(Op::Abs, x), 1)); }

Value swish(Call& call, const Value& x) { return silu(x, call.real("alpha", 1)); }

template <Value (*kFunction)(Call&, const Value&)>
Value rounded_once(Call& call) {
  return ir::cast(kFunction(call, widened(call[0])), call[0]->dtype());
}

Value gelu(Call& call, const Value& x) {
  const bool exact = call.choice("approximate", {"none", "tanh"}) == "none";
  return exact ? ops::gelu(x) : ops::gelu_tanh(x);
}

template <Value (*kGate)(Call&, const Value&)>
Value gated_linear_unit(Call& call) {
  check_shape("the second input", call[1], call[0]->shape());
  return ir::cast(mul(kGate(call, widened(call[0])), widened(call[1])), call[0]->dtype());
}

Value leaky_relu(Call& call) {
  return if_negative(call[0], mul(call[0], call.real("alpha", 0.01)));
}

Value parametric_relu(Call& call) {
  const Value& x = call[0];
  // Before opset 7, a list of slopes has one for each channel.
  const bool by_channel = call.opset() < 7 && call[1]->rank() == 1 && x->rank() > 1;
  return if_negative(x, mul(x, by_channel ? along_axis(call[1], 1, x->rank()) : call[1]));
}

Value thresholded_relu(Call& call) {
  return where(ops::less(call.real("alpha", 1), call[0]), call[0], 0);
}

/// `x + shift`. An integer's sum is exact, and then truncated.
Value shifted(const Value& x, double shift) {
  if (is_float(x->dtype())) return add(x, shift);
  Value below = add(x, Scalar(std::floor(shift)).as_int());
  if (shift == std::floor(shift)) return below;
  return add(below, ir::cast(ops::compare(Op::Less, x, ir::full({}, -shift)), x->dtype()));
}

Value shrink(Call& call) {
  const Value& x = call[0];
  const double bias = call.real("bias", 0);
  const double limit = call.real("lambd", 0.5);
  const auto bound = [&](double number) {
    return ir::full({}, Scalar(number).to(is_float(x->dtype()) ? x->dtype() : DType::F32));
  };
  return where(ops::compare(Op::Less, x, bound(-limit)), shifted(x, bias),
               where(ops::compare(Op::Less, bound(limit), x), shifted(x, -bias), 0));
}

/// Before opset 13, Softmax, LogSoftmax and Hardmax span every axis from the given one on.
std::vector<int> softmax_axes(Call& call) {
  const int rank = call[0]->rank();
  if (call.opset() < 13) return axis_range(call.axis(rank, 1), rank);
  return {call.axis(rank, -1)};
}

Value hardmax(Call& call) {
  const std::vector<int> axes = softmax_axes(call);
  const int axis = axes.front();
  const Value x = merge_axes(call[0], axis, axes.back() + 1);
  const Value wins =
      ops::equal(ops::arg_extremum(Op::Max, x, axis, true), ir::iota(x->shape(), axis, DType::I64));
  return ir::reshape(ir::cast(wins, x->dtype()), call[0]->shape());
}

}  // namespace

OpTable activation_ops() {
  return {
      {"Celu", rounded_once<celu>},
      {"Elu", rounded_once<elu>},
      {"GeGLU", gated_linear_unit<gelu>},
      {"Gelu", [](Call& call) { return gelu(call, call[0]); }},
      {"HardSigmoid", rounded_once<hard_sigmoid>},
      {"HardSwish", rounded_once<hard_swish>},
      {"Hardmax", rare(hardmax)},
      {"LeakyRelu", leaky_relu},
      {"LogSoftmax", [](Call& call) { return precise_log_softmax(call[0], softmax_axes(call)); }},
      {"Mish", via_float32<ops::mish>},
      {"PRelu", parametric_relu},
      {"Relu", [](Call& call) { return ops::relu(call[0]); }},
      {"Selu", rounded_once<selu>},
      {"Shrink", shrink},
      {"Sigmoid", [](Call& call) { return ops::sigmoid(call[0]); }},
      {"Softmax", [](Call& call) { return ops::softmax(call[0], softmax_axes(call)); }},
      {"Softplus", via_float32<ops::softplus>},
      {"Softsign", rounded_once<softsign>},
      {"SwiGLU", gated_linear_unit<swish>},
      {"Swish", rounded_once<swish>},
      {"ThresholdedRelu", thresholded_relu},
  };
}

}  // namespace weft::onnx
