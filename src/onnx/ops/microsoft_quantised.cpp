// Unpacking is plain arithmetic on views, so it fuses into the kernel that reads the weights, which
// stay packed.
#include "onnx/ops/microsoft_quantised.h"

#include "onnx/ops/narrow.h"
#include "onnx/ops/quantisation.h"

namespace weft::onnx {
namespace {

Packing packing_of(Call& call, std::optional<int64_t> usual_block_size) {
  const int64_t block_size = call.integer("block_size", usual_block_size);
  if (block_size < 16 || (block_size & (block_size - 1)) != 0) {
    fail(ErrorKind::InvalidArgument, "block_size {} is not a power of two from 16 up", block_size);
  }
  return {call.integer("bits", 4), block_size};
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
  const Value weights = dequantised_rows(ir::reshape(call[1], {columns, row_bytes}), call[2],
                                         call.optional(3), packing, inner, call.optional(4));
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

/// Its blocks run on across the ends of rows, and each byte has its first code in the high bits.
Value matmul_bnb4(Call& call) {
  call.ignore({"training_mode"});
  if (!call.flag("transB", true)) fail(ErrorKind::Unsupported, "transB 0 is not supported");
  const Packing packing = packing_of(call, std::nullopt);
  const auto [inner, columns] = matrix_size_of(call);
  const Dim count = Dim(inner) * columns;
  const Value bytes = ir::reshape(call[1], {ceil_div(count, 2)});
  const Value swapped = ops::apply(
      Op::Or, {ops::apply(Op::ShiftLeft, {bytes, 4}), ops::apply(Op::ShiftRight, {bytes, 4})});
  const Value codes = ir::cast(unpacked(swapped, packing, count), DType::I32);
  const Value table = call.constant(Array({16}, four_bit_levels(call.integer("quant_type"))));
  const Value scales = ir::reshape(call[2], {ceil_div(count, packing.block_size)});
  const Value flat = mul(ir::cast(ir::gather(table, codes, 0), scales->dtype()),
                         ops::narrow(repeat_each(scales, 0, packing.block_size), 0, 0, count));
  return ops::matmul(call[0], ops::swap_axes(ir::reshape(flat, {columns, inner}), 0, 1));
}

/// The data of a narrow type is unpacked already, and its blocks may lie along any axis.
Value dequantised_blocks(Call& call, int axis) {
  call.ignore({"bits"});
  const Value& data = call[0];
  const int64_t stated = call.integer("block_size", 128);
  const int64_t block = stated > 0 ? stated : decide_value(max(data->dim(axis), 1));
  const auto spread = [&](int input) { return for_each_in_block(call[input], data, axis, block); };
  const Value scale = widened(spread(2));
  const Value steps = centred(data, call.has(3) ? spread(3) : nullptr);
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
  const Value table = dequantised_rows(data, call[2], call.optional(3), packing,
                                       data->dim(-1) * packing.per_byte());
  return ir::gather(table, call[1], along);
}

}  // namespace

Packing::Packing(int64_t bits_each, int64_t weights_in_block)
    : bits(bits_each), block_size(weights_in_block) {
  if (bits != 2 && bits != 4 && bits != 8) {
    fail(ErrorKind::Unsupported, "bits {} is not supported, only 2, 4, 8", bits);
  }
}

Value unpacked(const Value& bytes, const Packing& packing, const Dim& count) {
  if (bytes->dtype() != DType::U8) {
    fail(ErrorKind::Unsupported, "packed values must be uint8, but are {}", ir::type_of(bytes));
  }
  const int last = bytes->rank() - 1;
  Value levels = bytes;
  if (packing.per_byte() > 1) {
    // Of the whole shape: a short list of shifts would become a weight, and be loaded.
    const Value places =
        ir::iota(joined(bytes->shape(), {packing.per_byte()}), last + 1, DType::U8);
    const Value shifted =
        ops::apply(Op::ShiftRight, {ops::unsqueeze(bytes, last + 1), mul(places, packing.bits)});
    levels = merge_axes(ops::apply(Op::And, {shifted, (1 << packing.bits) - 1}), last, last + 2);
  }
  return ops::narrow(levels, last, 0, count);
}

Value dequantised_rows(const Value& bytes, const Value& scales, const Value& zero_points,
                       const Packing& packing, const Dim& count, const Value& block_of) {
  const int last = bytes->rank() - 1;
  const DType dtype = scales->dtype();
  const Dim blocks = ceil_div(count, packing.block_size);
  const auto in_rows = [&](const Value& x, const Dim& width) {
    return ir::reshape(x, joined(extents(bytes, 0, last), {width}));
  };
  const auto for_each_weight = [&](const Value& x) {
    if (block_of) return ir::gather(ir::cast(x, dtype), ops::narrow(block_of, 0, 0, count), last);
    return ops::narrow(repeat_each(ir::cast(x, dtype), last, packing.block_size), last, 0, count);
  };
  Value zero = ir::full({}, 1 << (packing.bits - 1), dtype);
  if (zero_points) {
    zero =
        for_each_weight(is_float(zero_points->dtype())
                            ? in_rows(zero_points, blocks)
                            : unpacked(in_rows(zero_points, ceil_div(blocks, packing.per_byte())),
                                       packing, blocks));
  }
  const Value steps = sub(ir::cast(unpacked(bytes, packing, count), dtype), zero);
  return mul(steps, for_each_weight(in_rows(scales, blocks)));
}

OpTable microsoft_quantised_ops() {
  return {
      {"com.microsoft.GatherBlockQuantized", gather_block_quantised,
       "Blocks of uint8 data lie along its last axis. An index out of range is an error"},
      {"com.microsoft.MatMulBnb4", matmul_bnb4, "FP4 and NF4. Refuses `transB` 0"},
      {"com.microsoft.MatMulNBits", matmul_n_bits,
       "2, 4 and 8 bits. Refuses prepacked weights. Zero points also count with `g_idx`, where "
       "ONNX Runtime's CPU provider drops them"},
  };
}

}  // namespace weft::onnx
