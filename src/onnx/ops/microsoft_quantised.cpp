// ONNX Runtime's weights of a few bits, packed into bytes and scaled in blocks.
#include "onnx/ops/narrow.h"
#include "onnx/ops/quantisation.h"

namespace weft::onnx {
namespace {

struct Packing {
  int bits;
  int64_t block_size;

  int per_byte() const { return 8 / bits; }
};

Packing packing_of(Call& call, std::optional<int64_t> usual_block_size) {
  const int64_t block_size = call.integer("block_size", usual_block_size);
  if (block_size < 16 || (block_size & (block_size - 1)) != 0) {
    fail(ErrorKind::InvalidArgument, "block_size {} is not a power of two from 16 up", block_size);
  }
  return {8 / ops::codes_per_byte(call.integer("bits", 4)), block_size};
}

std::pair<int64_t, int64_t> matrix_size_of(Call& call) {
  const int64_t inner = call.integer("K");
  const int64_t columns = call.integer("N");
  if (inner < 1 || columns < 1) {
    fail(ErrorKind::InvalidArgument, "K {} and N {} must be positive", inner, columns);
  }
  return {inner, columns};
}

Value matmul_n_bits(Call& call) {
  call.refuse_inputs(6);
  call.ignore({"accuracy_level"});  // It permits less accuracy, but does not ask for it.
  if (call.flag("weight_prepacked"))
    fail(ErrorKind::Unsupported, "weight_prepacked is not supported");
  const Packing packing = packing_of(call, std::nullopt);
  const auto [inner, columns] = matrix_size_of(call);
  const Dim row_bytes =
      ceil_div(Dim(inner), packing.block_size) * (packing.block_size / packing.per_byte());
  const Value weights =
      ops::dequantise_blocks(ir::reshape(call[1], {columns, row_bytes}), call[2], call.optional(3),
                             packing.bits, packing.block_size, inner, call.optional(4));
  return plus_optional(ops::matmul(call[0], ops::swap_axes(weights, 0, 1)), call, 5);
}

/// What the codes of bitsandbytes' types stand for: 0 is its FP4, and 1 is QLoRA's NormalFloat.
std::vector<float> four_bit_levels(int64_t type) {
  if (type == 1) {
    return {-1,           -0.6961928F,  -0.5250731F,  -0.3949175F,
            -0.28444138F, -0.18477343F, -0.09105004F, 0,
            0.0795803F,   0.1609302F,   0.2461123F,   0.33791524F,
            0.44070983F,  0.562617F,    0.72295684F,  1};
  }
  if (type != 0) fail(ErrorKind::InvalidArgument, "quant_type {} is neither 0 nor 1", type);
  std::vector<float> levels = {0, 0.0625F, 8, 12, 4, 6, 2, 3, 0, -0.0625F, -8, -12, -4, -6, -2, -3};
  for (float& level : levels) level /= 12;
  return levels;
}

/// Blocks continue across the ends of rows, and each byte has its first code in the high bits.
Value matmul_bnb4(Call& call) {
  call.ignore({"training_mode"});
  if (!call.flag("transB", true)) fail(ErrorKind::Unsupported, "transB 0 is not supported");
  const Packing packing = packing_of(call, std::nullopt);
  const auto [inner, columns] = matrix_size_of(call);
  const Dim count = Dim(inner) * columns;
  const Value bytes = ir::reshape(call[1], {ceil_div(count, 2)});
  const Value swapped = ops::apply(
      Op::Or, {ops::apply(Op::ShiftLeft, {bytes, 4}), ops::apply(Op::ShiftRight, {bytes, 4})});
  const Value codes = ir::cast(ops::unpack_codes(swapped, packing.bits, count), DType::I32);
  const Value table = call.constant_list(four_bit_levels(call.integer("quant_type")));
  const Value scales = ir::reshape(call[2], {ceil_div(count, packing.block_size)});
  const Value weights = ops::dequantise_linear(
      ir::reshape(ir::cast(ir::gather(table, codes, 0), scales->dtype()), {columns, inner}),
      ir::reshape(ops::narrow(ops::repeat_each(scales, 0, packing.block_size), 0, 0, count),
                  {columns, inner}),
      nullptr, packing.bits);
  return ops::matmul(call[0], ops::swap_axes(weights, 0, 1));
}

/// The data of a narrow type is unpacked already, and its blocks may lie along any axis.
Value dequantised_blocks(Call& call, int axis) {
  call.ignore({"bits"});
  const Value& data = call[0];
  const int64_t stated = call.integer("block_size", 128);
  const int64_t block = stated > 0 ? stated : decide_value(max(data->dim(axis), 1));
  const auto spread = [&](int input) { return for_each_in_block(call[input], data, axis, block); };
  const Value scale = widened(spread(2));
  const Value steps = ops::centred(data, call.has(3) ? spread(3) : nullptr);
  return ir::cast(mul(ir::cast(steps, scale->dtype()), scale), call[2]->dtype());
}

Value gather_block_quantised(Call& call) {
  call.refuse_inputs(4);
  const Value& data = call[0];
  const auto axis_of = [&](std::string_view name, int64_t absent) {
    return ops::normalise_axis(name, call.integer(name, absent), data->rank());
  };
  const int along = axis_of("gather_axis", 0);
  const int blocked = axis_of("quantize_axis", 1);
  if (narrow_type_of(call)) return ir::gather(dequantised_blocks(call, blocked), call[1], along);
  if (blocked != data->rank() - 1) {
    fail(ErrorKind::Unsupported, "quantize_axis must be the last axis of uint8 data");
  }
  const Packing packing = packing_of(call, 128);
  const Value table =
      ops::dequantise_blocks(data, call[2], call.optional(3), packing.bits, packing.block_size,
                             data->dim(-1) * packing.per_byte());
  return ir::gather(table, call[1], along);
}

}  // namespace

OpTable microsoft_quantised_ops() {
  return {
      {"com.microsoft.GatherBlockQuantized", gather_block_quantised,
       "Blocks of uint8 data lie along its last axis. An index out of range is an error"},
      {"com.microsoft.MatMulBnb4", rare(matmul_bnb4), "FP4 and NF4. Refuses `transB` 0"},
      {"com.microsoft.MatMulNBits", matmul_n_bits,
       "2, 4 and 8 bits. Refuses prepacked weights. Zero points also count with `g_idx`, where "
       "ONNX Runtime's CPU provider drops them"},
  };
}

}  // namespace weft::onnx
