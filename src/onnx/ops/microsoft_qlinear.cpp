// The ops that ONNX Runtime's quantiser writes in place of a float op. Most are that op, between
// dequantising and quantising.
#include <cstring>

#include "onnx/ops/quantisation.h"

namespace weft::onnx {
namespace {

/// Dequantises the input `levels`. Its scale and zero point are lists along `axis`, or scalars.
Value dequantised(Call& call, int levels, int scale, int zero, int axis = -1) {
  const Value factor = listed_along(call, scale, call[levels], axis);
  return mul(ir::cast(minus_zero_point(call, levels, zero, axis), factor->dtype()), factor);
}

/// Dequantises an input whose scale and zero point are the next two inputs.
Value dequantised(Call& call, int levels) {
  return dequantised(call, levels, levels + 1, levels + 2);
}

/// Runs `op` on `operands`, and quantises the result by the input `scale` and the one after it.
Value quantised_result(Call& call, int scale, DType dtype, std::string_view op, Values operands) {
  const Value step = ir::reshape(call[scale], {});
  const Value zero =
      call.has(scale + 1) ? ir::reshape(call[scale + 1], {}) : ir::full({}, 0, dtype);
  return quantised(div(call.import_as(op, std::move(operands)).front(), step), zero);
}

/// "Add" for "com.microsoft.QLinearAdd".
std::string_view float_op(Call& call) {
  return call.op().substr(std::strlen("com.microsoft.QLinear"));
}

Value linear_unary(Call& call) {
  return quantised_result(call, 3, call[0]->dtype(), float_op(call), {dequantised(call, 0)});
}

Value linear_binary(Call& call) {
  return quantised_result(call, 6, call[0]->dtype(), float_op(call),
                          {dequantised(call, 0), dequantised(call, 3)});
}

Value linear_pool(Call& call) {
  if (!call.flag("channels_last")) return linear_unary(call);
  const Value x = move_axis(dequantised(call, 0), -1, 1);
  return move_axis(quantised_result(call, 3, call[0]->dtype(), float_op(call), {x}), 1, -1);
}

Value linear_softmax(Call& call) {
  const Value x = dequantised(call, 0);
  const int axis = call.axis(x->rank(), -1);
  const Value y =
      ops::softmax(x, axis_range(axis, call.integer("opset") < 13 ? x->rank() : axis + 1));
  return quantised_result(call, 3, call[0]->dtype(), "Identity", {y});
}

Value linear_concat(Call& call) {
  Values pieces{dequantised(call, 2)};
  for (int i = 5; i < call.input_count(); i += 3) pieces.push_back(dequantised(call, i));
  return quantised_result(call, 0, call[2]->dtype(), "Concat", std::move(pieces));
}

Value linear_where(Call& call) {
  return quantised_result(call, 7, call[1]->dtype(), "Where",
                          {call[0], dequantised(call, 1), dequantised(call, 4)});
}

Value linear_gemm(Call& call) {
  const auto matrix = [&](int levels, std::string_view transposed, int axis) {
    check_rank(call[levels], 2, 2);
    if (!call.flag(transposed)) return minus_zero_point(call, levels, levels + 2, axis);
    return ops::swap_axes(minus_zero_point(call, levels, levels + 2, 1 - axis), 0, 1);
  };
  const Value sums =
      plus_optional(ops::matmul(matrix(0, "transA", 0), matrix(3, "transB", 1)), call, 6);
  const Value factor = mul(mul(call[1], call[4]), call.real("alpha", 1));
  Value y = mul(ir::cast(sums, DType::F32), factor);
  return call.has(7) ? quantised_result(call, 7, call[0]->dtype(), "Identity", {y}) : y;
}

/// The exact product of integers, times their scales. The second's is a list along its columns.
Value scaled_product(Call& call, const Value& a, const Value& a_scale, int b, int b_scale,
                     int b_zero) {
  const Value sums = ops::matmul(a, minus_zero_point(call, b, b_zero, -1));
  const Value factor = mul(widened(a_scale), widened(call[b_scale]));
  return ir::cast(mul(ir::cast(sums, DType::F32), factor), a_scale->dtype());
}

Value integer_matmul_to_float(Call& call) {
  return plus_optional(scaled_product(call, minus_zero_point(call, 0, 4, -1), call[2], 1, 3, 5),
                       call, 6);
}

Value dynamically_quantised_matmul(Call& call) {
  const Values a = quantise_dynamically(call);
  return plus_optional(scaled_product(call, ops::centred(a[0], a[2]), a[1], 1, 2, 3), call, 4);
}

Values linear_attention_block(Call& call) {
  return call.import_as("com.microsoft.Attention",
                        {dequantised(call, 0, 3, 6), dequantised(call, 1, 4, 7), call[2],
                         call.optional(5), call.optional(8)});
}

Values linear_embed_layer_norm(Call& call) {
  Values inputs{call[0], call.optional(1)};
  for (int i = 0; i < 5; ++i) {
    inputs.push_back(call.has(2 + i) ? dequantised(call, 2 + i, 8 + i, 13 + i) : nullptr);
  }
  inputs.push_back(call.optional(7));
  return call.import_as("com.microsoft.EmbedLayerNormalization", std::move(inputs));
}

/// The weights are [directions, inputs, gates], with scales for each direction or each gate. LSTM's
/// importer quantises the activations.
Values linear_lstm(Call& call) {
  const auto weights = [&](int levels, int scale) {
    check_rank(call[levels], 3, 3);
    const auto by_gate = [&](const Value& x) {
      check_rank(x, 1, 2);
      return ops::unsqueeze(x->rank() == 1 ? ops::unsqueeze(x, 1) : x, 2);
    };
    const Value steps = ops::centred(ops::swap_axes(call[levels], 1, 2), by_gate(call[scale + 1]));
    return mul(ir::cast(steps, DType::F32), by_gate(call[scale]));
  };
  Values inputs{call[0], weights(1, 8), weights(2, 10)};
  for (int i = 3; i < 8; ++i) inputs.push_back(call.optional(i));
  return call.import_as("LSTM", std::move(inputs));
}

}  // namespace

OpTable microsoft_qlinear_ops() {
  return {
      {"com.microsoft.DynamicQuantizeLSTM", linear_lstm,
       "The state of a whole batch shares one scale, as in ONNX Runtime on one thread"},
      {"com.microsoft.DynamicQuantizeMatMul", dynamically_quantised_matmul},
      {"com.microsoft.MatMulIntegerToFloat", integer_matmul_to_float},
      {"com.microsoft.QAttention", linear_attention_block, "As Attention"},
      {"com.microsoft.QEmbedLayerNormalization", linear_embed_layer_norm},
      {"com.microsoft.QGemm", linear_gemm},
      {"com.microsoft.QLinearAdd", linear_binary},
      {"com.microsoft.QLinearAveragePool", linear_pool},
      {"com.microsoft.QLinearConcat", linear_concat},
      {"com.microsoft.QLinearGlobalAveragePool", linear_pool},
      {"com.microsoft.QLinearLeakyRelu", linear_unary},
      {"com.microsoft.QLinearMul", linear_binary},
      {"com.microsoft.QLinearSigmoid", linear_unary},
      {"com.microsoft.QLinearSoftmax", linear_softmax},
      {"com.microsoft.QLinearWhere", linear_where},
  };
}

}  // namespace weft::onnx
