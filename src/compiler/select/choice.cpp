#include "compiler/select/choice.h"

#include <algorithm>

#include "base/text.h"

namespace weft::selection {

std::string describe(const Choice& choice) {
  return join(choice.decisions, ", then ",
              [](const Decision& each) { return each.candidates[each.taken]; });
}

ir::Value with_choice(const ir::Value& node, Choice choice) {
  ir::Attributes attributes = node->attributes();
  attributes.algorithm = ir::Property::of(std::move(choice));
  return ir::Node::make(node->op(), node->dtype(), node->shape(), node->inputs(), attributes);
}

DType operand_type(const ir::Node& node, size_t operands) {
  // A pad's other fills might not be halves.
  const auto only_moves = [](const ir::Node& view) {
    return ir::is_view(view.op()) && view.inputs().size() == 1 &&
           (view.op() != ir::Op::Pad || view.attributes().scalar.as_double() == 0);
  };
  const auto is_half = [&](const ir::Value& operand) {
    const ir::Node* source = operand.get();
    while (only_moves(*source)) source = source->input().get();
    return (source->op() == ir::Op::Cast ? *source->input() : *source).dtype() == DType::F16;
  };
  const bool widened = node.dtype() == DType::F32 &&
                       std::ranges::all_of(std::span(node.inputs()).first(operands), is_half);
  return widened ? DType::F16 : node.dtype();
}

Decision decide(std::string key, std::vector<std::string> candidates, const TunedChoices& winners) {
  Decision decision{std::move(key), std::move(candidates)};
  if (const auto winner = winners.find(decision.key); winner != winners.end()) {
    const auto found = std::ranges::find(decision.candidates, winner->second);
    if (found != decision.candidates.end()) decision.taken = found - decision.candidates.begin();
  }
  return decision;
}

}  // namespace weft::selection
