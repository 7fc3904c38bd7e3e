#include "compiler/codegen/overflow.h"

#include <algorithm>
#include <bit>
#include <limits>

#include "compiler/schedule/precision.h"

namespace weft::codegen {
namespace {

/// A float's bits without the sign, which grow with its magnitude.
constexpr uint32_t doubled_bits(float x) { return std::bit_cast<uint32_t>(x) * 2; }

constexpr uint32_t kLeastOverflow = doubled_bits(schedule::kRoundsToInfinity);
constexpr uint32_t kExcessOfInfinity =
    doubled_bits(std::numeric_limits<float>::infinity()) - kLeastOverflow;

/// The result is below kExcessOfInfinity only for an overflow: a value in range wraps around.
Expr excess(const Expr& x) { return (bitcast(x, Base::U32) << 1) - kLeastOverflow; }

}  // namespace

OverflowCheck::OverflowCheck(Builder& builder, const schedule::Item& item,
                             const schedule::Layouts& layouts)
    : builder_(builder), layouts_(layouts) {
  for (const schedule::Write& write : item.outputs) {
    const ir::Node& value = *write.value;
    const bool is_rounded = value.dtype() == DType::F32 && layouts.stored_type(value) == DType::F16;
    if (is_rounded && !moves_halves(value)) watch(write.value);
  }
}

bool OverflowCheck::holds_halves(const ir::Value& value) const {
  return layouts_.stored_type(*value) == DType::F16 || moves_halves(*value);
}

bool OverflowCheck::moves_halves(const ir::Node& node) const {
  if (node.op() == ir::Op::Gather || schedule::is_widening(node)) return holds_halves(node.input());
  return schedule::only_moves(node) &&
         std::ranges::all_of(node.inputs(), [&](const auto& input) { return holds_halves(input); });
}

void OverflowCheck::watch(const ir::Value& value) {
  watched_.emplace_back(value, builder_.variable(builder_.literal({Base::U32}, ~0U)));
}

void OverflowCheck::watch_operand(const ir::Value& operand) {
  if (!holds_halves(operand)) watch(operand);
}

Expr OverflowCheck::note(const ir::Value& value, const Expr& elements) const {
  for (const auto& [watched, least] : watched_) {
    if (watched != value) continue;
    Expr lowest = builder_.load(least);
    for (int i = 0; i < elements.type().lanes; ++i) lowest = min(lowest, excess(elements[i]));
    builder_.assign(least, lowest);
    break;
  }
  return elements;
}

void OverflowCheck::report(const std::function<void(const ir::Value&)>& on_overflow) const {
  for (const auto& entry : watched_) {
    builder_.if_then(builder_.load(entry.second) < kExcessOfInfinity,
                     [&] { on_overflow(entry.first); });
  }
}

}  // namespace weft::codegen
