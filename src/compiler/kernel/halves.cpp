#include "compiler/kernel/halves.h"

#include "compiler/kernel/builder.h"
#include "compiler/kernel/float_math.h"

namespace weft::kernel {
namespace {

/// A lane of a vector Select, as a select between two scalars.
struct LaneChoice {
  Expr condition;
  Expr if_true;
  Expr if_false;
};

std::optional<LaneChoice> as_choice(const Expr& scalar) {
  Builder& builder = scalar.builder();
  const Expression lane = builder.expression(scalar.id());
  if (lane.operation != Operation::Extract) return std::nullopt;
  const Expression vector = builder.expression(lane.operands[0]);
  if (vector.operation != Operation::Select) return std::nullopt;
  const auto operand = [&](int i) {
    return Expr(&builder, vector.operands.at(i))[static_cast<int>(lane.payload)];
  };
  return LaneChoice{operand(0), operand(1), operand(2)};
}

/// The word that holds these two halves, if there is one already.
Expr packed_already(const Expr& low, const Expr& high) {
  Builder& builder = low.builder();
  if (low.literal() == 0U && high.literal() == 0U) return builder.literal({Base::U32}, 0);
  const Expression first = builder.expression(low.id());
  const Expression second = builder.expression(high.id());
  if (first.operation == Operation::UnpackHalf && second.operation == Operation::UnpackHalf &&
      first.operands[0] == second.operands[0] && first.payload == 0 && second.payload == 1) {
    return {&builder, first.operands[0]};
  }
  // An edge check stands between a load and its use.
  const auto a = as_choice(low);
  const auto b = as_choice(high);
  if (!a || !b || a->condition.id() != b->condition.id()) return {};
  const Expr if_true = packed_already(a->if_true, b->if_true);
  const Expr if_false = packed_already(a->if_false, b->if_false);
  return if_true && if_false ? select(a->condition, if_true, if_false) : Expr();
}

}  // namespace

Expr pack_halves(const Expr& low, const Expr& high) {
  if (const Expr word = packed_already(low, high)) return word;
  Builder& builder = low.builder();
  if (builder.target().rounds_to_half) {
    return builder.emit(
        {Operation::PackHalves, {Base::U32}, {low.id(), high.id(), kNoExpr, kNoExpr}});
  }
  return encode_short_float(low, DType::F16) | (encode_short_float(high, DType::F16) << 16);
}

}  // namespace weft::kernel
