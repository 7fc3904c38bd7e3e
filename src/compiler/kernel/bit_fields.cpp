#include "compiler/kernel/bit_fields.h"

#include <algorithm>

#include "compiler/kernel/builder.h"

namespace weft::kernel {
namespace {

Expr operand_of(const Expr& x, int i) {
  return {&x.builder(), x.builder().expression(x.id()).operands.at(i)};
}

Operation operation_of(const Expr& x) { return x.builder().expression(x.id()).operation; }

/// The bits of a lane, if a few unsigned ops on literals give them.
std::optional<uint32_t> known_lane(const Expr& x, int lane, int depth = 8) {
  const Operation operation = operation_of(x);
  if (operation == Operation::Literal || depth == 0) return x.literal();
  const auto input = [&](int i) { return known_lane(operand_of(x, i), lane, depth - 1); };
  if (operation == Operation::Compose) return input(lane);
  if (operation == Operation::Opaque || operation == Operation::Splat) return input(0);
  if (operation != Operation::And && operation != Operation::Mul && operation != Operation::Less) {
    return std::nullopt;
  }
  const auto a = input(0);
  const auto b = a ? input(1) : std::nullopt;
  if (!a || !b || operand_of(x, 0).type().base != Base::U32) return std::nullopt;
  if (operation == Operation::Less) return *a < *b;
  return operation == Operation::And ? *a & *b : *a * *b;
}

/// `field` moved up by `offset` bits, if that is a constant in every lane.
std::optional<BitField> shifted(BitField field, const Expr& offset) {
  for (int lane = 0; lane < kLanes; ++lane) {
    const std::optional<uint32_t> bits = known_lane(offset, lane);
    if (!bits || field.offsets.at(lane) + *bits >= 32) return std::nullopt;
    field.offsets.at(lane) += *bits;
  }
  return field;
}

/// Puts the field into the mantissa of a power of two, in which its lowest bit counts one. The word
/// moves by whole bytes, so that neighbouring fields share the shift.
Expr small_field_to_float(const Expr& word, uint32_t offset, uint32_t mask) {
  constexpr int kMantissaBits = 23;
  constexpr int kExponentBias = 127;
  constexpr int kLowestPlace = 12;
  const int place = kLowestPlace + static_cast<int>(offset % 8);
  const int move = place - static_cast<int>(offset);
  const Expr moved = move > 0 ? word << move : word >> -move;
  // The power is opaque, or a driver might fold it into a later constant and lose bits.
  const Expr power =
      word.builder().unknown_zero() | ((kExponentBias + kMantissaBits - place) << kMantissaBits);
  return bitcast((moved & (mask << place)) | power, Base::F32) - bitcast(power, Base::F32);
}

}  // namespace

Element byte_of(const Expr& words, const Expr& offset) {
  const Expr low = words >> offset;
  return {DType::U8, low & 0xff, {}, shifted({words}, offset).value_or(BitField{low})};
}

Element extract_bits(const Element& x, const Element& offset, const Element& count) {
  const auto at_most_8 = [](const Expr& bits) { return min(bits, 8); };
  const std::optional<uint32_t> width = count.value.literal();
  const Expr one = x.value.builder().literal({Base::U32}, 1);
  const Expr mask = width ? x.value.builder().literal({Base::U32}, (1U << std::min(*width, 8U)) - 1)
                          : (one << at_most_8(count.value)) - 1;
  Element result{DType::U8, (x.value >> at_most_8(offset.value)) & mask};
  for (int lane = 0; lane < kLanes; ++lane) {
    // The field must lie within the byte, whose neighbours in the word are not zero.
    if (!width || known_lane(offset.value, lane).value_or(8) + *width > x.field.bits) return result;
  }
  result.field =
      shifted(x.field.words ? x.field : BitField{x.value}, offset.value).value_or(BitField{});
  result.field.bits = width.value();
  return result;
}

Expr byte_to_float(const Element& x) {
  const BitField& field = x.field;
  if (x.lanes() == 1 || !field.words || field.bits > 4) return convert(x.value, Base::F32);
  return compose_lanes([&](int lane) {
    return small_field_to_float(field.words[lane], field.offsets.at(lane), (1U << field.bits) - 1);
  });
}

}  // namespace weft::kernel
