#include "onnx/ops/log_softmax.h"

namespace weft::onnx {
namespace {

Value if_negative(const Value& x, const Value& replacement) {
  return where(ops::less(x, 0), replacement, x);
}

Value elu(Call& call, const Value& x) {
  return if_negative(x, mul(exp_minus_one(x), call.real("alpha", 1)));
}

Value celu(Call& call, const Value& x) {
  const double alpha = call.real("alpha", 1);
  return if_negative(x, mul(exp_minus_one(div(x, alpha)), alpha));
}

Value selu(Call& call, const Value& x) {
  const Value scaled = mul(exp_minus_one(x), call.real("alpha", 1.6732632423543772));
  return mul(if_negative(x, scaled), call.real("gamma", 1.0507009873554805));
}

Value hard_sigmoid(Call& call, const Value& x) {
  return clamp(add(mul(x, call.real("alpha", 0.2)), call.real("beta", 0.5)), 0, 1);
}

Value hard_swish(Call&, const Value& x) { return mul(x, clamp(add(mul(x, 1.0 / 6), 0.5), 0, 1)); }

Value softplus(Call&, const Value& x) { return ops::softplus(x); }
Value softsign(Call&, const Value& x) { return div(x, add(unary(Op::Abs, x), 1)); }
Value mish(Call& call, const Value& x) { return mul(x, unary(Op::Tanh, softplus(call, x))); }

Value swish(Call& call, const Value& x) {
  return mul(x, ops::sigmoid(mul(x, call.real("alpha", 1))));
}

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

Value shrink(Call& call) {
  const Value x = is_float(call[0]->dtype()) ? call[0] : ir::cast(call[0], DType::F64);
  const double bias = call.real("bias", 0);
  const double limit = call.real("lambd", 0.5);
  return ir::cast(
      where(ops::less(x, -limit), add(x, bias), where(ops::less(limit, x), sub(x, bias), 0)),
      call[0]->dtype());
}

/// Before opset 13, Softmax and its kin span every axis from the given one on.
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
      {"Hardmax", hardmax},
      {"LeakyRelu", leaky_relu},
      {"LogSoftmax", [](Call& call) { return precise_log_softmax(call[0], softmax_axes(call)); }},
      {"Mish", rounded_once<mish>},
      {"PRelu", parametric_relu},
      {"Relu", [](Call& call) { return ops::relu(call[0]); }},
      {"Selu", rounded_once<selu>},
      {"Shrink", shrink},
      {"Sigmoid", [](Call& call) { return ops::sigmoid(call[0]); }},
      {"Softmax", [](Call& call) { return ops::softmax(call[0], softmax_axes(call)); }},
      {"Softplus", rounded_once<softplus>},
      {"Softsign", rounded_once<softsign>},
      {"SwiGLU", gated_linear_unit<swish>},
      {"Swish", rounded_once<swish>},
      {"ThresholdedRelu", thresholded_relu},
  };
}

}  // namespace weft::onnx
