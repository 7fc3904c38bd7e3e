// Pack, Unpack and DequantizePacked: integers whose width is no whole number of bytes.
#include <bit>

#include "graph/ops/ggml.h"
#include "onnx/ops/common.h"

namespace weft::onnx {
namespace {

/// How Pack and Unpack store codes: each group of them is the digits of one number.
struct DigitGroups {
  explicit DigitGroups(Call& call) {
    const bool is_binary = call.has("bits");
    radix =
        is_binary ? 1 << std::clamp<int64_t>(call.integer("bits"), 0, 9) : call.integer("radix");
    size = is_binary ? 1 : call.integer("group_size");
    if (radix < 2 || radix > 256 || size < 1) {
      fail(ErrorKind::InvalidArgument, "bits must be 1 to 8, or radix 2 to 256 with a group_size");
    }
    int64_t power = 1;
    for (; std::ssize(powers) < size; power *= radix) {
      if (power > INT64_MAX / radix) {
        fail(ErrorKind::InvalidArgument, "{} digits of radix {} do not fit an int64", size, radix);
      }
      powers.push_back(power);
    }
    bits = std::bit_width(static_cast<uint64_t>(power - 1));
  }

  /// What each digit of a group is worth.
  Value place_values(Call& call) const {
    return call.constant(Array({size}, powers).astype(bits > 32 ? DType::U64 : DType::U32));
  }

  Dim word_count(const Dim& codes, int word_bits) const {
    return ceil_div(ceil_div(codes, size) * bits, word_bits);
  }

  int64_t radix;
  int64_t size;
  int bits;
  std::vector<int64_t> powers;
};

int storage_bits(DType dtype) {
  if (dtype != DType::U8 && dtype != DType::U32) {
    fail(ErrorKind::InvalidArgument, "codes are stored in uint8 or uint32, not {}", name_of(dtype));
  }
  return dtype == DType::U8 ? 8 : 32;
}

Value pack(Call& call) {
  const DigitGroups groups(call);
  const DType storage = call.dtype("output_type", DType::U8);
  const int axis = call.axis(call[0]->rank(), -1);
  const int last = call[0]->rank() - 1;
  const Dim& length = call[0]->dim(axis);
  const Dim count = ceil_div(length, groups.size);
  const Value digits =
      split_axis(ops::pad_to(move_axis(call[0], axis, last), last, count * groups.size, 0), last,
                 {count, groups.size});
  const Value worth = groups.place_values(call);
  const Value numbers =
      ops::reduce(Op::Add, mul(ir::cast(digits, worth->dtype()), worth), {-1}, false);
  const int bits = storage_bits(storage);
  const Value words =
      ops::regroup_bits(numbers, groups.bits, bits, groups.word_count(length, bits));
  return move_axis(ir::cast(words, storage), last, axis);
}

Value unpack(Call& call) {
  const DigitGroups groups(call);
  const int axis = call.axis(call[0]->rank(), -1);
  const int last = call[0]->rank() - 1;
  const int bits = storage_bits(call[0]->dtype());
  const Dim length = product(call.shape(1));
  const Value words = move_axis(call[0], axis, last);
  if (!decide_equal(words->dim(last), groups.word_count(length, bits))) {
    fail(ErrorKind::InvalidArgument, "axis {} of {} does not hold {} codes", axis,
         ir::type_of(call[0]), length.to_string());
  }
  Value codes = ops::regroup_bits(words, bits, groups.bits, ceil_div(length, groups.size));
  if (groups.size > 1) {
    const Value shifted = div(ops::unsqueeze(codes, last + 1), groups.place_values(call));
    codes = merge_axes(ops::apply(Op::Rem, {shifted, groups.radix}), last, last + 2);
  }
  return move_axis(ir::cast(ops::narrow(codes, last, 0, length), DType::U8), last, axis);
}

Value dequantise_packed(Call& call) {
  constexpr std::string_view kPrefix = "gguf:";
  const std::string_view name = call.text("format");
  const std::string_view format = name.starts_with(kPrefix) ? name.substr(kPrefix.size()) : "";
  const std::optional<ops::GgmlBlock> block = ops::find_ggml_block(format);
  if (!block) fail(ErrorKind::Unsupported, "format '{}' is not supported", name);
  Dims shape = to_dims(call.integers("shape"));
  const auto is_negative = [](const Dim& extent) { return decide_less(extent, 0); };
  if (shape.empty() || std::ranges::any_of(shape, is_negative) ||
      shape.back() % block->elements != 0 || call[0]->dtype() != DType::U8) {
    fail(ErrorKind::InvalidArgument, "{} cannot hold the shape {} in blocks of {}",
         ir::type_of(call[0]), to_string(shape), block->elements);
  }
  shape.back() = shape.back() / block->elements * block->bytes;
  check_shape("the input", call[0], {product(shape)});
  const Value weights =
      ops::dequantise_ggml(ir::reshape(call[0], shape), format,
                           [&](const Array& table) { return call.constant(table); });
  return ir::cast(weights, call.dtype("output_dtype", DType::F32));
}

}  // namespace

OpTable packing_ops() {
  return {{"DequantizePacked", dequantise_packed,
           "Refuses the `iq1`, `iq2` and `iq3` formats, which need codebooks"},
          {"Pack", pack},
          {"Unpack", unpack}};
}

}  // namespace weft::onnx
