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

/// `(word >> shift) & mask`
struct Field {
  Expr word;
  uint32_t shift = 0;
  uint32_t mask = ~0U;
};

Field field_in(const Expr& x, int lane) {
  const auto inner = [&](int i) { return field_in(operand_of(x, i), lane); };
  const auto known = [&](int i) { return known_lane(operand_of(x, i), lane); };
  switch (operation_of(x)) {
    case Operation::Splat: return inner(0);
    case Operation::Compose: return inner(lane);
    case Operation::Select:
      if (const auto holds = known(0)) return inner(*holds != 0 ? 1 : 2);
      break;
    case Operation::And:
      if (const auto mask = known(1)) {
        const Field field = inner(0);
        return {field.word, field.shift, field.mask & *mask};
      }
      break;
    case Operation::ShiftRight:
      if (const auto count = known(1)) {
        const Field field = inner(0);
        return {field.word, field.shift + *count, field.mask >> *count};
      }
      break;
    default: break;
  }
  return {x[lane]};
}

/// Puts the field into the mantissa of a power of two, in which its lowest bit counts one. The word
/// moves by whole bytes, so that neighbouring fields share the shift.
Expr small_field_to_float(const Field& field) {
  constexpr int kMantissaBits = 23;
  constexpr int kExponentBias = 127;
  constexpr int kLowestPlace = 12;
  const int place = kLowestPlace + static_cast<int>(field.shift % 8);
  const int move = place - static_cast<int>(field.shift);
  const Expr moved = move > 0 ? field.word << move : field.word >> -move;
  // Hidden, or a driver might fold the power into a later constant and lose bits.
  const Expr power = field.word.builder().unknown_zero() |
                     ((kExponentBias + kMantissaBits - place) << kMantissaBits);
  return bitcast((moved & (field.mask << place)) | power, Base::F32) - bitcast(power, Base::F32);
}

}  // namespace

Expr unsigned_to_float(const Expr& x) {
  std::array<Field, kLanes> fields;
  for (int lane = 0; lane < kLanes; ++lane) fields.at(lane) = field_in(x, lane);
  const auto is_small = [](const Field& field) { return field.mask < 16 && field.shift < 32; };
  if (x.type().lanes == 1 || !std::ranges::all_of(fields, is_small)) return convert(x, Base::F32);
  return compose_lanes([&](int lane) { return small_field_to_float(fields.at(lane)); });
}

}  // namespace weft::kernel
