// The norms, activations and products that ONNX Runtime's optimiser fuses.
#include <cmath>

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
  const Value unit = ops::rms_normalise(widened(sum), {-1}, fused_epsilon(call));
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

/// With the residual of SkipGroupNorm, if the node has one. The second output is that sum.
Values fused_group_norm(Call& call) {
  check_rank(call[0], 3);
  const int rank = call[0]->rank();
  const int channels = call.flag("channels_last", true) ? rank - 1 : 1;
  Value sum = move_axis(call[0], channels, 1);
  if (call.has(3)) {
    const Value& skip = call[3];
    const Value image = skip->rank() == 2
                            ? ir::reshape(skip, joined(skip->shape(), Dims(rank - 2, 1)))
                            : move_axis(skip, channels, 1);
    sum = add(sum, ops::broadcast_to(image, sum->shape()));
  }
  if (call.has(4)) sum = add(sum, along_axis(call[4], 1, rank));
  Value y = call.delegate("GroupNormalization", {widened(sum), call[1], call[2]},
                          {proto::integer_attribute("num_groups", call.integer("groups")),
                           proto::real_attribute("epsilon", call.real("epsilon", 1e-5F))})[0];
  if (call.integer("activation") != 0) y = silu(y);
  return {move_axis(ir::cast(y, sum->dtype()), 1, channels), move_axis(sum, 1, channels)};
}

Value gated_rms_norm(Call& call) {
  const Value x = widened(call[0]);
  check_rank(x, 1);
  const Dim width = call[1]->element_count();
  const Value heads = split_axis(x, x->rank() - 1, {x->dim(-1) / max(width, 1), width});
  const Value unit = ops::rms_normalise(heads, {-1}, call.real("epsilon", 1e-5F));
  const Value gate = widened(call[2]);
  const bool is_plain = call.choice("activation", {"silu", "swish", "sigmoid"}) == "sigmoid";
  const Value y = affine(ir::reshape(affine(unit, call[1], nullptr), x->shape()),
                         is_plain ? ops::sigmoid(gate) : silu(gate), nullptr);
  return ir::cast(y, call[0]->dtype());
}

Values linear_attention_gates(Call& call) {
  const Value decay = mul(ops::softplus(add(widened(call[0]), call[1])), call[2]);
  return {ir::cast(decay, call[0]->dtype()), call.has(3) ? ops::sigmoid(call[3]) : nullptr};
}

Value quick_gelu(Call& call) {
  return ir::cast(silu(widened(call[0]), call.real("alpha", 1.702F)), call[0]->dtype());
}

Value scaled_silu(Call& call) {
  const Value x = widened(call[0]);
  const Value alpha = ir::full({}, Scalar(call.real("alpha", 1)).to(x->dtype()));
  return ir::cast(silu(affine(x, call.has(1) ? call[1] : alpha, nullptr)), call[0]->dtype());
}

Value bias_split_gelu(Call& call) {
  check_rank(call[0], 1);
  const int last = call[0]->rank() - 1;
  const Value halves = split_axis(add(call[0], call[1]), last, {2, call[0]->dim(-1) / 2});
  return mul(entry(halves, last, 0), ops::gelu(entry(halves, last, 1)));
}

/// T5's bias of attention scores. Near distances have a bucket each, and far ones share buckets
/// that widen geometrically.
Value relative_position_bias(Call& call) {
  check_rank(call[0], 2, 2);
  const bool looks_ahead = call.flag("is_bidirectional");
  const int64_t buckets = decide_value(call[0]->dim(0)) / (looks_ahead ? 2 : 1);
  const int64_t near = buckets / 2;
  const int64_t farthest = call.integer("max_distance");
  if (near < 1 || farthest <= near || farthest > kMaxRequired) {
    fail(ErrorKind::InvalidArgument, "max_distance {} does not fit {} buckets", farthest, buckets);
  }
  // On the host, since a device's logarithm could move a distance across a bucket's edge.
  const auto logarithm = [&](int64_t distance) {
    return std::log(static_cast<float>(distance) / static_cast<float>(near));
  };
  std::vector<int64_t> bucket_at;
  for (int64_t distance = 0; distance <= farthest; ++distance) {
    const float far = logarithm(std::max(distance, near)) / logarithm(farthest) *
                      static_cast<float>(buckets - near);
    bucket_at.push_back(std::min({distance, near + static_cast<int64_t>(far), buckets - 1}));
  }
  const Value ahead = ops::diagonal_numbers(joined(call.shape(1), call.shape(2)));
  const Value distance = looks_ahead ? unary(Op::Abs, ahead) : maximum(unary(Op::Neg, ahead), 0);
  Value bucket = ir::gather(call.constant_list(bucket_at), minimum(distance, farthest), 0);
  if (looks_ahead) bucket = where(ops::less(0, ahead), add(bucket, buckets), bucket);
  // The table is column-major.
  const Value by_head = ir::reshape(call[0], {1, call[0]->dim(1), call[0]->dim(0)});
  return ir::gather(by_head, bucket, 2);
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

/// The activation that the node names, with the attributes of that op.
Value activated(Call& call, const Value& x, const std::vector<proto::Attribute>& attributes) {
  const std::string_view op =
      call.choice("activation", {"", "Celu", "Elu", "HardSigmoid", "HardSwish", "LeakyRelu",
                                 "ParametricSoftplus", "Relu", "ScaledTanh", "Selu", "Sigmoid",
                                 "Softplus", "Softsign", "Tanh", "ThresholdedRelu"});
  return op.empty() ? x : call.delegate(op, {x}, attributes).front();
}

Value fused_conv(Call& call) {
  const Value y =
      plus_optional(call.import_as("Conv", {call[0], call[1], call.optional(2)}).front(), call, 3);
  const std::vector<float> parameters = call.reals("activation_params");
  if (call.has("activation") && call.text("activation") == "Clip") {
    check_count("activation_params", parameters.size(), 2);
    return clamp(y, parameters[0], parameters[1]);
  }
  std::vector<proto::Attribute> attributes;
  for (const float value : parameters) {
    attributes.push_back(proto::real_attribute(attributes.empty() ? "alpha" : "beta", value));
  }
  return activated(call, y, attributes);
}

Value fused_gemm(Call& call) {
  std::vector<proto::Attribute> attributes;
  for (const std::string_view name : {"activation_alpha", "activation_beta", "activation_gamma"}) {
    if (!call.has(name)) continue;
    attributes.push_back(proto::real_attribute(name.substr(name.find('_') + 1), call.real(name)));
  }
  return activated(call, call.import_as("Gemm", {call[0], call[1], call.optional(2)}).front(),
                   attributes);
}

}  // namespace

OpTable microsoft_fused_ops() {
  return {
      {"com.microsoft.BiasAdd", [](Call& call) { return add(add(call[0], call[1]), call[2]); }},
      {"com.microsoft.BiasGelu", [](Call& call) { return ops::gelu(add(call[0], call[1])); }},
      {"com.microsoft.BiasSplitGelu", bias_split_gelu},
      {"com.microsoft.EmbedLayerNormalization", embed_layer_norm},
      {"com.microsoft.FastGelu",
       [](Call& call) { return ops::gelu_tanh(plus_optional(call[0], call, 1)); }},
      {"com.microsoft.FusedConv", rare(fused_conv)},
      {"com.microsoft.FusedGemm", rare(fused_gemm)},
      {"com.microsoft.FusedMatMul", fused_matmul},
      {"com.microsoft.GatedAdd", [](Call& call) { return add(call[0], mul(call[1], call[2])); }},
      {"com.microsoft.GatedRMSNorm", rare(gated_rms_norm)},
      {"com.microsoft.Gelu", [](Call& call) { return ops::gelu(call[0]); }},
      {"com.microsoft.GemmFastGelu",
       [](Call& call) {
         return ops::gelu_tanh(plus_optional(ops::matmul(call[0], call[1]), call, 2));
       }},
      {"com.microsoft.GroupNorm", rare(fused_group_norm)},
      {"com.microsoft.LinearAttentionGate", rare(linear_attention_gates)},
      {"com.microsoft.QuickGelu", quick_gelu},
      {"com.microsoft.RelativePositionBias", rare(relative_position_bias)},
      {"com.microsoft.ScaledSiLU", scaled_silu},
      {"com.microsoft.SkipGroupNorm", rare(fused_group_norm)},
      {"com.microsoft.SkipLayerNormalization", skip_layer_norm,
       "Refuses the statistics for training"},
      {"com.microsoft.SkipSimplifiedLayerNormalization", skip_rms_norm,
       "Refuses the statistics for training"},
      {"com.microsoft.TransposeMatMul", fused_matmul},
  };
}

}  // namespace weft::onnx
