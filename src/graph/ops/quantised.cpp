#include "graph/ops/quantised.h"

#include <numeric>

#include "base/error.h"
#include "base/os/platform.h"
#include "graph/ops/ggml.h"
#include "graph/ops/rearrange.h"

namespace weft::ops {
namespace {

using Scheme = Quantisation::Scheme;

Value decompose_blocks(const Values& inputs, const Quantisation& format, const Dim& count) {
  const Value& bytes = inputs[0];
  const Value& scales = inputs[1];
  const Value& zeros = inputs[2];
  const int last = bytes->rank() - 1;
  const DType dtype = scales->dtype();
  const auto for_each_weight = [&](const Value& x) {
    if (inputs.size() > 3) return ir::gather(ir::cast(x, dtype), inputs[3], last);
    return narrow(repeat_each(ir::cast(x, dtype), last, format.block_size), last, 0, count);
  };
  const Value zero =
      zeros->constant() && is_float(zeros->dtype())
          ? ir::full({}, zeros->attributes().scalar.to(dtype))
          : for_each_weight(is_float(zeros->dtype())
                                ? zeros
                                : unpack_codes(zeros, format.bits, scales->dim(last)));
  return mul(sub(ir::cast(unpack_codes(bytes, format.bits, count), dtype), zero),
             for_each_weight(scales));
}

}  // namespace

std::string describe(const Quantisation& quantisation) {
  const auto& [scheme, bits, block_size, format, codes] = quantisation;
  if (scheme == Scheme::Ggml) return std::string(format);
  return fmt::format("{} bits{}", bits,
                     block_size > 0 ? fmt::format(" in blocks of {}", block_size) : "");
}

Value centred(const Value& codes, const Value& zeros) {
  const Value wide = is_float(codes->dtype()) ? codes : ir::cast(codes, DType::I32);
  return zeros ? sub(wide, ir::cast(zeros, wide->dtype())) : wide;
}

Value dequantise_linear(const Value& codes, const Value& scales, const Value& zeros, int bits) {
  Value y = mul(ir::cast(centred(codes, zeros), scales->dtype()), scales);
  // Activations, scalars and biases stay plain arithmetic, which other rewrites can match.
  if (!y->known_at_load() || y->rank() < 2 || !is_float(y->dtype())) return y;
  Values inputs{codes, scales};
  if (zeros) inputs.push_back(zeros);
  for (Value& input : inputs) input = broadcast_to(input, y->shape());
  return ir::Node::make(Op::Dequantise, y->dtype(), y->shape(), std::move(inputs),
                        {.property = ir::Property::of(Quantisation{Scheme::Linear, bits})});
}

Value dequantise_blocks(const Value& bytes, const Value& scales, const Value& zeros, int bits,
                        int64_t block_size, const Dim& count, const Value& block_of) {
  const Quantisation format{Scheme::Blocked, bits, block_size};
  const Dims rows = extents(bytes, 0, bytes->rank() - 1);
  const Dim blocks = ceil_div(count, block_size);
  const Dim zero_count =
      zeros && !is_float(zeros->dtype()) ? ceil_div(blocks, codes_per_byte(bits)) : blocks;
  const Dims zero_shape = joined(rows, {zero_count});
  Values inputs{bytes, ir::reshape(scales, joined(rows, {blocks})),
                zeros ? ir::reshape(zeros, zero_shape)
                      : ir::full(zero_shape, 1 << (bits - 1), scales->dtype())};
  if (block_of) inputs.push_back(narrow(block_of, 0, 0, count));
  if (!is_float(scales->dtype())) {
    fail(ErrorKind::InvalidArgument, "scales must be floats, but are {}", ir::type_of(scales));
  }
  const Value y = decompose_blocks(inputs, format, count);  // It checks the types and shapes.
  return ir::Node::make(Op::Dequantise, y->dtype(), y->shape(), std::move(inputs),
                        {.property = ir::Property::of(format)});
}

bool is_shared_by_rows(const ir::Node& node, size_t input) {
  return input >= (node.property<Quantisation>().scheme == Scheme::Ggml ? 1 : 3);
}

Value decompose_dequantise(const ir::Node& node) {
  const auto& format = node.property<Quantisation>();
  if (!kIsCoreModule && format.scheme == Scheme::Ggml) return decompose_ggml(node);
  if (kHasLanguageModels && format.codes) return decompose_grouped(as_grouped(node).value());
  if (format.scheme == Scheme::Blocked)
    return decompose_blocks(node.inputs(), format, node.dim(-1));
  const Value zeros = node.inputs().size() > 2 ? node.input(2) : nullptr;
  return mul(ir::cast(centred(node.input(0), zeros), node.dtype()), node.input(1));
}

int codes_per_byte(int64_t bits) {
  if (bits != 2 && bits != 4 && bits != 8) {
    fail(ErrorKind::Unsupported, "bits {} is not supported, only 2, 4, 8", bits);
  }
  return static_cast<int>(8 / bits);
}

Value unpack_codes(const Value& bytes, int bits, const Dim& count) {
  if (bytes->dtype() != DType::U8) {
    fail(ErrorKind::Unsupported, "packed values must be uint8, but are {}", ir::type_of(bytes));
  }
  const int last = bytes->rank() - 1;
  if (codes_per_byte(bits) == 1) return narrow(bytes, last, 0, count);
  // The iota has the whole shape: a short list of offsets would be folded into a weight and loaded.
  const Value places =
      ir::iota(joined(bytes->shape(), {codes_per_byte(bits)}), last + 1, DType::U8);
  const Value codes =
      ops::apply(Op::ExtractBits, {unsqueeze(bytes, last + 1), mul(places, bits), bits});
  return narrow(merge_axes(codes, last, last + 2), last, 0, count);
}

Value regroup_bits(const Value& fields, int from_bits, int to_bits, const Dim& count) {
  const DType dtype = std::max(from_bits, to_bits) > 32 ? DType::U64 : DType::U32;
  const int last = fields->rank() - 1;
  // Fields of both widths align after each period, so views can select their pieces.
  const int period = std::lcm(from_bits, to_bits);
  const int sources = period / from_bits;
  const int targets = period / to_bits;
  const Dim periods = ceil_div(fields->dim(last), sources);
  const Value rows = split_axis(pad_to(ir::cast(fields, dtype), last, periods * sources, 0), last,
                                {periods, sources});
  const Value starts = mul(ir::iota({targets}, 0, dtype), to_bits);
  Value joined_bits;
  for (int i = 0; i < sources; ++i) {
    // Of the two shifts, the one whose count is negative gives zero.
    const Value source = narrow(rows, -1, i, 1);
    Value piece = ops::apply(Op::ShiftRight, {source, sub(starts, i * from_bits)});
    if (i > 0) {
      const Value raised = ops::apply(Op::ShiftLeft, {source, sub(i * from_bits, starts)});
      piece = ops::apply(Op::Or, {joined_bits, ops::apply(Op::Or, {piece, raised})});
    }
    joined_bits = piece;
  }
  const Value masked = ops::apply(
      Op::And, {joined_bits, ir::full({}, Scalar(~uint64_t{0} >> (64 - to_bits)).to(dtype))});
  return narrow(merge_axes(masked, last, last + 2), last, 0, count);
}

Value decode_by_table(const MakeConstant& constant, const Value& codes, int count,
                      const std::function<double(int)>& meaning) {
  std::vector<float> table(count);
  for (int i = 0; i < count; ++i) table[i] = static_cast<float>(meaning(i));
  return ir::gather_unchecked(constant(Array({count}, table)), ir::cast(codes, DType::I32));
}

}  // namespace weft::ops
