#include "graph/ir/graph.h"

#include <algorithm>

namespace weft::ir {

void Sources::attribute(const Value& value, const Names& names) {
  Values pending{value};
  while (!pending.empty()) {
    const Value node = std::move(pending.back());
    pending.pop_back();
    if (node->inputs().empty() || !entries_.try_emplace(node.get(), Entry{node}).second) continue;
    add(node, names);
    pending.insert(pending.end(), node->inputs().begin(), node->inputs().end());
  }
  add(value, names);
}

void Sources::add(const Value& value, const Names& names) {
  if (value->inputs().empty()) return;
  // A long chain can simplify to one node. The limit keeps the cost linear.
  constexpr size_t kMaxNames = 32;
  Names& known = entries_.try_emplace(value.get(), Entry{value}).first->second.names;
  for (const std::string& name : names) {
    if (known.size() < kMaxNames && std::ranges::find(known, name) == known.end()) {
      known.push_back(name);
    }
  }
}

const Sources::Names& Sources::of(const Node& node) const {
  static const Names kNone;
  const auto found = entries_.find(&node);
  return found == entries_.end() ? kNone : found->second.names;
}

}  // namespace weft::ir
