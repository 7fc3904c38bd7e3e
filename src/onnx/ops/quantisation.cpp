// Linear quantisation, to integers and to narrow floats.
#include "onnx/ops/quantisation.h"

#include "onnx/ops/narrow.h"

namespace weft::onnx {
namespace {

/// A scale or zero point for the whole tensor, for each slice along the axis, or for each block of
/// them, shaped to broadcast to the first input.
Value scale_or_zero_point(Call& call, int input) {
  const Value& x = call[0];
  const Value& parameter = call[input];
  const int64_t block = call.integer("block_size", 0);
  call.ignore({"axis"});
  if (decide_equal(parameter->element_count(), 1)) return ir::reshape(parameter, {});
  const int axis = call.axis(x->rank(), 1);
  if (block > 0) return for_each_in_block(parameter, x, axis, block);
  return ops::broadcast_to(along_axis(parameter, axis, x->rank()), x->shape());
}

Value quantise(Call& call) {
  const bool saturate = call.flag("saturate", true);
  const DType precision = call.dtype("precision", call[1]->dtype());
  const DType dtype = call.dtype("output_dtype", DType::U8);
  const Value steps = ir::cast(div(widened(ir::cast(call[0], precision)),
                                   widened(ir::cast(scale_or_zero_point(call, 1), precision))),
                               precision);
  const Value zero = call.has(2) ? scale_or_zero_point(call, 2) : ir::full({}, 0, dtype);
  const NarrowType* narrow = narrow_type_of(call);
  if (!narrow) return quantised(steps, zero);
  if (is_float(narrow->held)) {
    return narrowed(add(ir::cast(steps, DType::F32), zero), *narrow, saturate);
  }
  return clamp(quantised(steps, zero), narrow->lowest(), narrow->highest());
}

Value dequantise(Call& call) {
  const Value scale = widened(scale_or_zero_point(call, 1));
  const NarrowType* narrow = narrow_type_of(call);
  const int bits = narrow ? narrow->bits : static_cast<int>(8 * size_of(call[0]->dtype()));
  const Value y = ops::dequantise_linear(
      call[0], scale, call.has(2) ? scale_or_zero_point(call, 2) : nullptr, bits);
  return ir::cast(y, call.dtype("output_dtype", call[1]->dtype()));
}

Value integer_matmul(Call& call) {
  return ops::matmul(minus_zero_point(call, 0, 2, -2), minus_zero_point(call, 1, 3, -1));
}

Value integer_conv(Call& call) {
  return convolve(call, minus_zero_point(call, 0, 2, 1), minus_zero_point(call, 1, 3, 0));
}

/// The last step of the QLinear ops. The operands' scales may be lists along these axes of `sums`.
Value requantised(Call& call, const Value& sums, int first_axis, int second_axis) {
  const auto scale = [&](int input, int axis) {
    return widened(listed_along(call, input, sums, axis));
  };
  const Value factor = div(mul(scale(1, first_axis), scale(4, second_axis)), scale(6, first_axis));
  return quantised(mul(ir::cast(sums, DType::F32), factor), ir::reshape(call[7], {}));
}

Value quantised_matmul(Call& call) {
  const Value sums =
      ops::matmul(minus_zero_point(call, 0, 2, -2), minus_zero_point(call, 3, 5, -1));
  return requantised(call, sums, -2, -1);
}

Value quantised_conv(Call& call) {
  const Value sums =
      convolve(call, minus_zero_point(call, 0, 2, 1), minus_zero_point(call, 3, 5, 0));
  return requantised(call, call.has(8) ? add(sums, listed_along(call, 8, sums, 1)) : sums, 1, 1);
}

}  // namespace

Value quantised(const Value& steps, const Value& zero) {
  const DType dtype = zero->dtype();
  const Value level =
      add(unary(Op::Round, ir::cast(steps, DType::F32)), ir::cast(zero, DType::F32));
  return ir::cast(clamp(level, Scalar::lowest(dtype), Scalar::highest(dtype)), dtype);
}

Value listed_along(Call& call, int input, const Value& x, int axis) {
  const Value& parameter = call[input];
  if (decide_equal(parameter->element_count(), 1)) return ir::reshape(parameter, {});
  if (parameter->rank() > 1) return parameter;
  return along_axis(parameter, ops::normalise_axis("axis", axis, x->rank()), x->rank());
}

Value minus_zero_point(Call& call, int levels, int zero, int axis) {
  return ops::centred(call[levels],
                      call.has(zero) ? listed_along(call, zero, call[levels], axis) : nullptr);
}

Value for_each_in_block(const Value& parameter, const Value& x, int axis, int64_t block) {
  if (parameter->rank() != x->rank() ||
      !decide_equal(parameter->dim(axis), ceil_div(x->dim(axis), block))) {
    fail(ErrorKind::InvalidArgument, "{} does not cover {} in blocks of {}", ir::type_of(parameter),
         ir::type_of(x), block);
  }
  return ops::broadcast_to(
      ops::narrow(ops::repeat_each(parameter, axis, block), axis, 0, x->dim(axis)), x->shape());
}

Values quantise_dynamically(Call& call) {
  const Value& x = call[0];
  const std::vector<int> all = axis_range(0, x->rank());
  const Value low = minimum(ops::reduce(Op::Min, x, all, false), 0);
  const Value high = maximum(ops::reduce(Op::Max, x, all, false), 0);
  const Value scale = where(ops::equal(low, high), 1, div(sub(high, low), 255));
  const Value zero = quantised(div(unary(Op::Neg, low), scale), ir::full({}, 0, DType::U8));
  return {quantised(div(x, scale), zero), scale, zero};
}

OpTable quantisation_ops() {
  return {
      {"ConvInteger", integer_conv},
      {"DequantizeLinear", dequantise},
      {"DynamicQuantizeLinear", quantise_dynamically},
      {"MatMulInteger", integer_matmul},
      {"QLinearConv", rare(quantised_conv)},
      {"QLinearMatMul", rare(quantised_matmul)},
      {"QuantizeLinear", quantise},
      {"com.microsoft.DequantizeLinear", dequantise},
      {"com.microsoft.QuantizeLinear", quantise},
  };
}

}  // namespace weft::onnx
