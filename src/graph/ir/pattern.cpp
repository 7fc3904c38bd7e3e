#include "graph/ir/pattern.h"

#include "base/error.h"
#include "graph/ir/primitives.h"

namespace weft::ir {

Pattern::Pattern(double number) : op_(Op::Const), number_(number) {}
Pattern::Pattern(Op op, std::vector<Pattern> operands) : op_(op), operands_(std::move(operands)) {}

Pattern Pattern::any(int slot) { return Pattern().as(slot); }

Pattern Pattern::as(int slot) const {
  Pattern named = *this;
  named.slot_ = slot;
  return named;
}

bool Pattern::match_operands(const Values& inputs, size_t first, Match& match,
                             const std::function<bool()>& accept) const {
  if (first == operands_.size()) return accept();
  return operands_[first].match(inputs.at(first), match,
                                [&] { return match_operands(inputs, first + 1, match, accept); });
}

bool Pattern::match(const Value& value, Match& match, const std::function<bool()>& accept) const {
  if (op_ && *op_ != value->op()) return false;
  if (number_ && value->attributes().scalar.as_double() != *number_) return false;
  if (slot_ >= 0 && match.slots_.at(slot_)) return match.slots_.at(slot_) == value && accept();

  if (slot_ >= 0) match.slots_.at(slot_) = value;
  const bool swaps = !operands_.empty() && info(value->op()).commutative;
  if (match_operands(value->inputs(), 0, match, accept) ||
      (swaps && match_operands({value->input(1), value->input(0)}, 0, match, accept))) {
    return true;
  }
  if (slot_ >= 0) match.slots_.at(slot_) = nullptr;
  return false;
}

Value Pattern::build(const Match& match, const Value& like) const {
  if (slot_ >= 0) return match[*this];
  if (number_) return full_like(like, *number_);
  if (!op_) internal_error("a replacement has a part that was not captured");
  Values inputs(operands_.size());
  Value neighbour = like;
  for (const bool numbers : {false, true}) {
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (operands_[i].number_.has_value() != numbers) continue;
      neighbour = inputs[i] = operands_[i].build(match, numbers ? neighbour : like);
    }
  }
  return elementwise(*op_, std::move(inputs));
}

Rule rule(std::string_view name, const Pattern& from, const Pattern& to, const Condition& when) {
  return {name, from, [to, when](const Match& match) {
            return !when || when(match) ? to.build(match, match.root()) : nullptr;
          }};
}

}  // namespace weft::ir
