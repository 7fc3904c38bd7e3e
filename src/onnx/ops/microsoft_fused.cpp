// The norms, activations and products that ONNX Runtime's optimiser fuses.
#include "onnx/ops/common.h"

namespace weft::onnx {
namespace {

double fused_epsilon(Call& call) { return call.real("epsilon", 1e-12F); }

Value normalise_features(Call& call, const Value& x, const Value& scale, const Value& shift) {
  check_rank(x, 1);
  return affine(ops::normalise(x, {x->rank() - 1}, fused_epsilon(call)), scale, shift);
}

// The two outputs that the skip norms lack are statistics for training.
Values skip_layer_norm(Call& call) {
  call.refuse_inputs(5);
  const Value sum = plus_optional(add(call[0], call[1]), call, 4);
  return {normalise_features(call, sum, call[2], call.optional(3)), nullptr, nullptr, sum};
}

Values skip_rms_norm(Call& call) {
  call.refuse_inputs(4);
  const Value sum = plus_optional(add(call[0], call[1]), call, 3);
  const Value unit = over_root_mean_square(widened(sum), {-1}, fused_epsilon(call));
  return {ir::cast(affine(unit, call[2], nullptr), sum->dtype()), nullptr, nullptr, sum};
}

Values embed_layer_norm(Call& call) {
  call.refuse_inputs(9);
  call.ignore({"mask_index_type"});  // It tells shape inference whether output 1 exists.
  const Value& tokens = call[0];
  check_rank(tokens, 2, 2);
  check_rank(call[3], 2, 2);
  if (!call.has(8)) check_fits("the sequence", tokens->dim(1), call[3]->dim(0));
  const Value positions =
      call.has(8) ? ir::gather(call[3], call[8], 0) : ops::narrow(call[3], 0, 0, tokens->dim(1));
  Value sum = add(ir::gather(call[2], tokens, 0), positions);
  if (call.has(1) || call.has(4)) sum = add(sum, ir::gather(call[4], call[1], 0));
  const Value mask = call.has(7) ? call[7] : ir::full_like(tokens, 0);
  const Value lengths = ops::reduce(Op::Add, ir::cast(ops::equal(mask, 1), DType::I32), {1}, false);
  return {normalise_features(call, sum, call[5], call[6]), lengths, sum};
}

Value quick_gelu(Call& call) {
  const Value x = widened(call[0]);
  return ir::cast(mul(x, ops::sigmoid(mul(x, call.real("alpha", 1.702F)))), call[0]->dtype());
}

Value fused_matmul(Call& call) {
  const auto operand = [&](Value x, std::string_view batch_flag, std::string_view matrix_flag) {
    if (call.flag(batch_flag)) x = move_axis(x, 0, -2);
    return call.flag(matrix_flag) && x->rank() > 1 ? ops::swap_axes(x, -1, -2) : x;
  };
  const Value y = ops::matmul(operand(call[0], "transBatchA", "transA"),
                              operand(call[1], "transBatchB", "transB"));
  return mul(y, call.real("alpha", 1));
}

/// An activation, with the parameters that its own op takes as attributes or inputs.
Value activated(Call& call, const Value& x, double first, double second) {
  const std::string_view name = call.choice(
      "activation", {"", "Relu", "Sigmoid", "Tanh", "LeakyRelu", "HardSigmoid", "Clip"});
  if (name == "LeakyRelu") return where(ops::less(x, 0), mul(x, first), x);
  if (name == "HardSigmoid") return clamp(add(mul(x, first), second), 0, 1);
  if (name == "Clip") return clamp(x, first, second);
  return name.empty() ? x : import_as(call, name, {x}).front();
}

Value fused_conv(Call& call) {
  const Value y = import_as(call, "Conv", {call[0], call[1], call.optional(2)}).front();
  std::vector<float> parameters = call.reals("activation_params");
  parameters.resize(2);
  return activated(call, plus_optional(y, call, 3), parameters[0], parameters[1]);
}

Value fused_gemm(Call& call) {
  return activated(call, import_as(call, "Gemm", {call[0], call[1], call.optional(2)}).front(),
                   call.real("activation_alpha", 0), call.real("activation_beta", 0));
}

}  // namespace

OpTable microsoft_fused_ops() {
  return {
      {"com.microsoft.BiasGelu", [](Call& call) { return ops::gelu(add(call[0], call[1])); }},
      {"com.microsoft.EmbedLayerNormalization", embed_layer_norm},
      {"com.microsoft.FastGelu",
       [](Call& call) { return ops::gelu_tanh(plus_optional(call[0], call, 1)); }},
      {"com.microsoft.FusedConv", fused_conv,
       "Activations: Relu, Sigmoid, Tanh, LeakyRelu, HardSigmoid, Clip"},
      {"com.microsoft.FusedGemm", fused_gemm, "Activations as FusedConv"},
      {"com.microsoft.FusedMatMul", fused_matmul},
      {"com.microsoft.Gelu", [](Call& call) { return ops::gelu(call[0]); }},
      {"com.microsoft.QuickGelu", quick_gelu},
      {"com.microsoft.SkipLayerNormalization", skip_layer_norm,
       "Refuses the statistics for training"},
      {"com.microsoft.SkipSimplifiedLayerNormalization", skip_rms_norm,
       "Refuses the statistics for training"},
  };
}

}  // namespace weft::onnx
