#include "graph/ops/ggml.h"

#include <array>
#include <cmath>

#include "base/error.h"
#include "graph/ops/rearrange.h"

namespace weft::ops {
namespace {

/// Fields of `bits` each, in `bytes` of a block from `offset` on. Each run of `stride` bytes gives
/// the lowest field of all its bytes, then the next field of all of them, and so on.
struct BitPlanes {
  int16_t offset = 0;
  int16_t bytes = 0;
  int8_t bits = 8;  // Whole bytes are signed.
  int8_t stride = 1;
};

/// Quantised integers, whose high bits may be stored apart from their low bits.
struct BlockCodes {
  BitPlanes low;
  BitPlanes high;
  int8_t zero = 0;
};

/// What a format does beyond `scale * subscale * code`, with a float16 scale.
enum class BlockKind : uint8_t {
  Plain,
  Offset,         // A float16 after the scale is added.
  SplitOffsets,   // Each subscale shares its byte with an offset, in units of that float16.
  SixBitOffsets,  // As SplitOffsets, with eight scales and eight offsets in twelve bytes.
  Float32Scale,
  NonLinear,  // The codes index sixteen levels.
  Ternary,    // A byte is a fraction of up to five digits in base three.
  Sign,
  MicroscaledFloat,  // The codes are float4e2m1, and the scale is a power of two.
  SubscaledFloat,    // The codes are float4e2m1, and the subscales float8e4m3. There is no scale.
};

struct BlockFormat {
  std::string_view name;
  int16_t elements;
  int16_t bytes;
  int16_t scale_offset;
  BlockKind kind;
  BlockCodes codes;
  BlockCodes subscales;  // Each for an equal share of the elements.
};

// clang-format off
constexpr auto kBlockFormats = std::to_array<BlockFormat>({
    {"q1_0",   128,  18,   0, BlockKind::Sign,             {{2, 16, 1, 1}}},
    {"q2_0",    64,  18,   0, BlockKind::Plain,            {{2, 16, 2, 1}, {}, 1}},
    {"q4_0",    32,  18,   0, BlockKind::Plain,            {{2, 16, 4, 16}, {}, 8}},
    {"q4_1",    32,  20,   0, BlockKind::Offset,           {{4, 16, 4, 16}}},
    {"q5_0",    32,  22,   0, BlockKind::Plain,            {{6, 16, 4, 16}, {2, 4, 1, 1}, 16}},
    {"q5_1",    32,  24,   0, BlockKind::Offset,           {{8, 16, 4, 16}, {4, 4, 1, 1}}},
    {"q8_0",    32,  34,   0, BlockKind::Plain,            {{2, 32}}},
    {"q8_1",    32,  36,   0, BlockKind::Plain,            {{4, 32}}},
    {"q2_k",   256,  84,  80, BlockKind::SplitOffsets,     {{16, 64, 2, 32}}, {{0, 16, 4, 16}}},
    {"q3_k",   256, 110, 108, BlockKind::Plain,            {{32, 64, 2, 32}, {0, 32, 1, 32}, 4},
                                                           {{96, 8, 4, 8}, {104, 4, 2, 4}, 32}},
    {"q4_k",   256, 144,   0, BlockKind::SixBitOffsets,    {{16, 128, 4, 32}}},
    {"q5_k",   256, 176,   0, BlockKind::SixBitOffsets,    {{48, 128, 4, 32}, {16, 32, 1, 32}}},
    {"q6_k",   256, 210, 208, BlockKind::Plain,            {{0, 128, 4, 64}, {128, 64, 2, 32}, 32},
                                                           {{192, 16}}},
    {"q8_k",   256, 292,   0, BlockKind::Float32Scale,     {{4, 256}}},
    {"iq4_nl",  32,  18,   0, BlockKind::NonLinear,        {{2, 16, 4, 16}}},
    {"iq4_xs", 256, 136,   0, BlockKind::NonLinear,        {{8, 128, 4, 16}},
                                                           {{4, 4, 4, 1}, {2, 2, 2, 1}, 32}},
    {"tq1_0",  256,  54,  52, BlockKind::Ternary,          {}},
    {"tq2_0",  256,  66,  64, BlockKind::Plain,            {{0, 64, 2, 32}, {}, 1}},
    {"mxfp4",   32,  17,   0, BlockKind::MicroscaledFloat, {{1, 16, 4, 16}}},
    {"nvfp4",   64,  36,   0, BlockKind::SubscaledFloat,   {{4, 32, 4, 8}}},
});
// clang-format on

/// Every value here is a matrix with a row for each block.
class BlockDecoder {
 public:
  /// Says in which form a part of the blocks stays on the device.
  using Keep = Value (*)(const Value&);

  BlockDecoder(
      const MakeConstant& constant, const BlockFormat& format, const Value& bytes,
      Keep keep = [](const Value& part) { return part; })
      : constant_(constant),
        format_(format),
        blocks_(ir::reshape(bytes, {bytes->element_count() / format.bytes, format.bytes})),
        keep_(keep) {}

  Value decode() const {
    const auto [steps, offsets] = scales();
    const Value y = mul(spread(steps), levels());
    return offsets ? sub(y, spread(offsets)) : y;
  }

  /// The parts still have a row for each block, and the levels have none.
  std::optional<GroupedMatrix> regroup() const {
    const auto& [low, high, zero] = format_.codes;
    if (low.bytes == 0 || low.bits == 1) return std::nullopt;
    const auto [steps, offsets] = scales();
    const auto group = std::min<int64_t>(format_.elements / steps->dim(1).offset(), 32);
    const auto by_group = [&](const Value& x) {
      return x ? repeat_each(x, 1, format_.elements / group / x->dim(1).offset()) : nullptr;
    };
    const int bias = low.bits == 8 ? 128 : 0;  // Whole bytes are signed.
    const Value table = level_table();
    const bool has_high = high.bytes != 0;
    return GroupedMatrix{{low.bits, has_high ? high.bits : 0, zero + bias, static_cast<int>(group),
                          offsets != nullptr, table != nullptr},
                         keep_(pack_plane(add(planes(low), bias), low.bits)),
                         by_group(steps),
                         has_high ? keep_(pack_plane(planes(high), high.bits)) : nullptr,
                         by_group(offsets),
                         table};
  }

 private:
  /// Each has a column for each equal share of a block. The offsets may be null.
  struct Scales {
    Value steps;
    Value offsets;
  };

  Value bytes(int offset, int count) const {
    return ir::cast(narrow(blocks_, 1, offset, count), DType::I32);
  }

  Value numbers(int offset, int size, int count) const {
    return regroup_bits(narrow(blocks_, 1, offset, size * count), 8, 8 * size, count);
  }

  /// The float16 scale, and those that follow it.
  Value halves(int count) const {
    const Value bits = ir::cast(numbers(format_.scale_offset, 2, count), DType::U16);
    return widened(keep_(ir::bitcast(bits, DType::F16)));
  }

  Value spread(const Value& x) const {
    return repeat_each(x, 1, Dim(format_.elements) / x->dim(1));
  }

  Value planes(const BitPlanes& at) const {
    const Value stored = bytes(at.offset, at.bytes);
    if (at.bits == 8) return ir::cast(ir::cast(stored, DType::I8), DType::I32);
    const Value runs = split_axis(stored, 1, {at.bytes / at.stride, 1, at.stride});
    const Value shifts = mul(ir::iota({8 / at.bits, 1}, 0, DType::I32), at.bits);
    const Value fields = ops::apply(Op::ShiftRight, {runs, shifts});
    return merge_axes(ops::apply(Op::And, {fields, (1 << at.bits) - 1}), 1, 4);
  }

  Value integers(const BlockCodes& codes) const {
    Value x = planes(codes.low);
    if (codes.high.bytes != 0) x = add(x, mul(planes(codes.high), 1 << codes.low.bits));
    return sub(x, codes.zero);
  }

  Value ternary_digits(int offset, int count, int digits) const {
    const std::vector<int32_t> powers{1, 3, 9, 27, 81};
    const Value moved = mul(unsqueeze(bytes(offset, count), 1),
                            narrow(constant_(Array({5, 1}, powers)), 0, 0, digits));
    return merge_axes(sub(div(mul(ops::apply(Op::And, {moved, 255}), 3), 256), 1), 1, 3);
  }

  /// Null unless the codes index levels.
  Value level_table() const {
    // Float4e2m1 is doubled, so that the largest power of two that scales it is a float32.
    const std::vector<float> doubled{0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12};
    const std::vector<float> non_linear{-127, -104, -83, -65, -49, -35, -22, -10,
                                        1,    13,   25,  38,  53,  69,  89,  113};
    switch (format_.kind) {
      case BlockKind::NonLinear: return constant_(Array({16}, non_linear));
      case BlockKind::MicroscaledFloat:
      case BlockKind::SubscaledFloat: return constant_(Array({16}, doubled));
      default: return nullptr;
    }
  }

  Value levels() const {
    const Value codes = format_.kind == BlockKind::Ternary
                            ? ir::concat({ternary_digits(0, 32, 5), ternary_digits(32, 16, 5),
                                          ternary_digits(48, 4, 4)},
                                         1)
                            : integers(format_.codes);
    if (const Value table = level_table()) return ir::gather_unchecked(table, codes);
    return ir::cast(format_.kind == BlockKind::Sign ? sub(mul(codes, 2), 1) : codes, DType::F32);
  }

  /// [blocks, 8, 2]. Eight bytes hold the first four scales and offsets, and the top two bits of
  /// the other four.
  Value six_bit_pairs() const {
    const Value first = split_axis(bytes(4, 8), 1, {2, 4});
    const Value low_bits = split_axis(planes({12, 4, 4, 4}), 1, {2, 4});
    const Value both_halves =
        ir::concat({ops::apply(Op::And, {first, 63}), add(low_bits, mul(div(first, 64), 16))}, 2);
    return swap_axes(both_halves, 1, 2);
  }

  /// Six-bit pairs, kept in no more bytes than the file has. A pair's low bits are one byte, and
  /// its high bits half of another, so that a kernel decodes every pair in the same way.
  Value kept_in_planes(const Value& pairs) const {
    const auto kept = [&](const Value& fields, int bits) {
      const Value row = merge_axes(fields, 1, 3);
      const Value bytes =
          keep_(ir::cast(regroup_bits(row, bits, 8, row->dim(1) / (8 / bits)), DType::U8));
      return ir::cast(ir::reshape(unpack_codes(bytes, bits, row->dim(1)), pairs->shape()),
                      DType::I32);
    };
    return add(kept(ops::apply(Op::And, {pairs, 15}), 4), mul(kept(div(pairs, 16), 2), 16));
  }

  Scales scales() const {
    const auto kept_bytes = [&](int offset, int count) {
      return ir::cast(keep_(narrow(blocks_, 1, offset, count)), DType::I32);
    };
    const auto with_offsets = [&](const Value& subscales, const Value& suboffsets) {
      const Value both = halves(2);
      return Scales{mul(narrow(both, 1, 0, 1), ir::cast(subscales, DType::F32)),
                    mul(narrow(both, 1, 1, 1), ir::cast(suboffsets, DType::F32))};
    };
    switch (format_.kind) {
      case BlockKind::Offset: return with_offsets(ir::full({}, 1), ir::full({}, -1));
      case BlockKind::SplitOffsets: {
        const Value pairs = kept_bytes(format_.subscales.low.offset, format_.subscales.low.bytes);
        return with_offsets(ops::apply(Op::And, {pairs, 15}),
                            ops::apply(Op::ShiftRight, {pairs, 4}));
      }
      case BlockKind::SixBitOffsets: {
        const Value pairs = kept_in_planes(six_bit_pairs());
        return with_offsets(entry(pairs, 2, 0), entry(pairs, 2, 1));
      }
      case BlockKind::Float32Scale: return {keep_(ir::bitcast(numbers(0, 4, 1), DType::F32))};
      case BlockKind::MicroscaledFloat:
        return {decode_by_table(constant_, kept_bytes(0, 1), 256,
                                [](int code) { return std::ldexp(1.0, code - 128); })};
      case BlockKind::SubscaledFloat:
        // Halved, as the levels are doubled. The sign bit is unused, and NaN stands for zero.
        return {decode_by_table(constant_, kept_bytes(0, 4), 256, [](int code) {
          const int exponent = code / 8 % 16;
          if (code == 127) return 0.0;
          return exponent == 0 ? std::ldexp(code % 8, -10)
                               : std::ldexp(8 + code % 8, exponent - 11);
        })};
      default: break;
    }
    if (format_.subscales.low.bytes == 0) return {halves(1)};
    const Value subscales = keep_(ir::cast(integers(format_.subscales), DType::I8));
    return {mul(halves(1), ir::cast(subscales, DType::F32))};
  }

  const MakeConstant& constant_;
  const BlockFormat& format_;
  Value blocks_;
  Keep keep_;
};

const BlockFormat* find_format(std::string_view name) {
  const auto found = std::ranges::find(kBlockFormats, name, &BlockFormat::name);
  return found == kBlockFormats.end() ? nullptr : &*found;
}

/// `x`, which has a row for each block, in the rows of `bytes`.
Value in_rows_of(const Value& bytes, const BlockFormat& format, const Value& x) {
  Dims shape = bytes->shape();
  shape.back() = shape.back() / format.bytes * x->dim(1);
  return ir::reshape(x, shape);
}

Value decode(const Value& bytes, const BlockFormat& format, const MakeConstant& constant) {
  return in_rows_of(bytes, format, BlockDecoder(constant, format, bytes).decode());
}

}  // namespace

std::optional<GgmlBlock> find_ggml_block(std::string_view format) {
  const BlockFormat* found = find_format(format);
  return found != nullptr ? std::optional(GgmlBlock{found->elements, found->bytes}) : std::nullopt;
}

Value dequantise_ggml(const Value& bytes, std::string_view format, const MakeConstant& constant) {
  const BlockFormat* found = find_format(format);
  ensure(found != nullptr && bytes->dtype() == DType::U8, "not the blocks of a ggml format");
  // The format's lookup tables become further inputs, in the order in which decoding asks for them.
  Values inputs{bytes};
  const Value y = decode(bytes, *found,
                         [&](const Array& table) { return inputs.emplace_back(constant(table)); });
  const Quantisation quantisation{Quantisation::Scheme::Ggml, 8 * found->bytes / found->elements,
                                  found->elements, found->name};
  return ir::Node::make(Op::Dequantise, DType::F32, y->shape(), std::move(inputs),
                        {.property = ir::Property::of(quantisation)});
}

Value decompose_ggml(const ir::Node& node) {
  size_t table = 0;
  return decode(node.input(0), *find_format(node.property<Quantisation>().format),
                [&](const Array& /*elements*/) { return node.input(++table); });
}

std::optional<GroupedMatrix> regroup_ggml(const Value& bytes, std::string_view format,
                                          const MakeConstant& constant) {
  const BlockFormat& found = *find_format(format);
  const auto blocks = BlockDecoder(constant, found, bytes, ir::in_stored_form).regroup();
  if (!blocks) return std::nullopt;
  return blocks->map([&](const Value& part) { return in_rows_of(bytes, found, part); });
}

}  // namespace weft::ops
