#include "onnx/ops/packing.h"

#include <bit>
#include <numeric>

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
  const Value words = regroup_bits(numbers, groups.bits, bits, groups.word_count(length, bits));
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
  Value codes = regroup_bits(words, bits, groups.bits, ceil_div(length, groups.size));
  if (groups.size > 1) {
    const Value shifted = div(ops::unsqueeze(codes, last + 1), groups.place_values(call));
    codes = merge_axes(ops::apply(Op::Rem, {shifted, groups.radix}), last, last + 2);
  }
  return move_axis(ir::cast(ops::narrow(codes, last, 0, length), DType::U8), last, axis);
}

}  // namespace

Value regroup_bits(const Value& fields, int from_bits, int to_bits, const Dim& count) {
  const DType dtype = std::max(from_bits, to_bits) > 32 ? DType::U64 : DType::U32;
  const int last = fields->rank() - 1;
  // Fields of both widths start together after each period, so views can pick their pieces.
  const int period = std::lcm(from_bits, to_bits);
  const int sources = period / from_bits;
  const int targets = period / to_bits;
  const Dim periods = ceil_div(fields->dim(last), sources);
  const Value rows = split_axis(ops::pad_to(ir::cast(fields, dtype), last, periods * sources, 0),
                                last, {periods, sources});
  const Value starts = mul(ir::iota({targets}, 0, dtype), to_bits);
  Value joined_bits;
  for (int i = 0; i < sources; ++i) {
    // Of the two shifts, the one whose count is negative gives zero.
    const Value source = ops::narrow(rows, -1, i, 1);
    Value piece = ops::apply(Op::ShiftRight, {source, sub(starts, i * from_bits)});
    if (i > 0) {
      const Value raised = ops::apply(Op::ShiftLeft, {source, sub(i * from_bits, starts)});
      piece = ops::apply(Op::Or, {joined_bits, ops::apply(Op::Or, {piece, raised})});
    }
    joined_bits = piece;
  }
  const Value masked =
      both(joined_bits, ir::full({}, Scalar(~uint64_t{0} >> (64 - to_bits)).to(dtype)));
  return ops::narrow(merge_axes(masked, last, last + 2), last, 0, count);
}

Value decode_by_table(Call& call, const Value& codes, int count,
                      const std::function<double(int)>& meaning) {
  std::vector<float> table(count);
  for (int i = 0; i < count; ++i) table[i] = static_cast<float>(meaning(i));
  return ir::gather_unchecked(call.constant(Array({count}, table)), ir::cast(codes, DType::I32));
}

OpTable packing_ops() { return {{"Pack", pack}, {"Unpack", unpack}}; }

}  // namespace weft::onnx
