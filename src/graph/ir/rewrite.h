// Graph traversals that replace nodes: by a callback, or by rules until none matches.
#pragma once

#include "graph/ir/graph.h"
#include "graph/ir/pattern.h"

namespace weft::ir {

/// Rules, indexed by the op at their root. Earlier ones are tried first.
class RuleSet {
 public:
  RuleSet(std::initializer_list<std::vector<Rule>> groups);

  /// The replacement that the first matching rule gives, or null.
  Value apply(const Value& value, const NodeSet& shared) const;

 private:
  std::vector<Rule> rules_;
  std::array<std::vector<size_t>, kOpCount> by_op_;
};

/// Returns the replacement for `original`. `rebuilt` is the same op on the replaced inputs.
using Transform = std::function<Value(const Value& original, const Value& rebuilt)>;

/// Replaces each node, inputs first. The source names of nodes that vanish pass to their users.
Graph transform(const Graph& graph, const Transform& replace);

Graph rewrite(const Graph& graph, const RuleSet& rules);

/// The distinct users of each node in `order`, in that order.
NodeMap<Values> find_users(const Values& order);

}  // namespace weft::ir
