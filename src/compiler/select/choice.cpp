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

Decision decide(std::string key, std::vector<std::string> candidates, const TunedChoices& winners) {
  Decision decision{std::move(key), std::move(candidates)};
  if (const auto winner = winners.find(decision.key); winner != winners.end()) {
    const auto found = std::ranges::find(decision.candidates, winner->second);
    if (found != decision.candidates.end()) decision.taken = found - decision.candidates.begin();
  }
  return decision;
}

}  // namespace weft::selection
