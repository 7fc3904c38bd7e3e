#include "graph/ir/rewrite.h"

#include <algorithm>

#include "base/error.h"
#include "base/stop.h"
#include "graph/ir/primitives.h"

namespace weft::ir {
namespace {

Sources carry_sources(const Graph& before, const Values& order, const NodeMap<Value>& replacements,
                      const Values& outputs) {
  NodeSet live;
  for (const Value& node : topological_order(outputs)) live.insert(node.get());
  Sources sources;
  Sources orphans;  // Names of removed nodes, which pass to their surviving users.
  for (const Value& node : order) {
    Sources::Names names;
    for (const Value& input : node->inputs()) {
      std::ranges::copy(orphans.of(*input), std::back_inserter(names));
    }
    Value replacement = replacements.at(node.get());
    // A decomposition may end in views that its users have absorbed. Name the node beneath them.
    Value work = replacement;
    while (!live.contains(work.get()) && is_view(work->op()) && work->inputs().size() == 1) {
      work = Value(work->input());
    }
    if (!is_view(node->op()) && live.contains(work.get()) && sources.of(*work).empty())
      replacement = work;
    const bool is_live = live.contains(replacement.get());
    // A removed view did no work, so its users do not inherit its names.
    if (is_live || !is_view(replacement->op())) {
      std::ranges::copy(before.sources.of(*node), std::back_inserter(names));
    }
    if (is_live) {
      sources.attribute(replacement, names);
    } else if (!replacement->known_at_load()) {
      orphans.add(node, names);
    }
  }
  return sources;
}

Graph transform_in_order(const Graph& graph, const Values& order, const Transform& replace) {
  NodeMap<Value> replacements(order.size());
  const auto replacements_of = [&](const Values& nodes) {
    Values mapped;
    mapped.reserve(nodes.size());
    for (const Value& node : nodes) mapped.push_back(replacements.at(node.get()));
    return mapped;
  };
  for (const Value& node : order) {
    check_stop();
    replacements[node.get()] = replace(node, with_inputs(node, replacements_of(node->inputs())));
  }
  Values outputs = replacements_of(graph.outputs);
  if (outputs == graph.outputs) return graph;
  Sources sources = carry_sources(graph, order, replacements, outputs);
  return {std::move(outputs), std::move(sources), graph.donations};
}

/// Brings values to the form in which no rule matches.
class Normaliser {
 public:
  explicit Normaliser(const RuleSet& rules) : rules_(rules) {}

  /// Recursion reaches only the nodes that a rule has just made.
  Value normalise(const Value& value) {
    if (const auto known = done_.find(value.get()); known != done_.end()) {
      return known->second.second;
    }
    Values inputs;
    for (const Value& input : value->inputs()) inputs.push_back(normalise(input));
    Value result = with_inputs(value, std::move(inputs));
    if (const Value replacement = rules_.apply(result, shared)) result = normalise(replacement);
    done_[value.get()] = {value, result};
    done_[result.get()] = {result, result};
    return result;
  }

  NodeSet shared;

 private:
  const RuleSet& rules_;
  NodeMap<std::pair<Value, Value>> done_;  // `first` keeps the key's node alive.
};

}  // namespace

RuleSet::RuleSet(std::initializer_list<std::vector<Rule>> groups) {
  for (const std::vector<Rule>& group : groups) {
    for (const Rule& rule : group) {
      for (int i = 0; i < kOpCount; ++i) {
        const auto op = static_cast<Op>(i);
        if (rule.pattern.op().value_or(op) == op && (!rule.applies_to || rule.applies_to(op))) {
          by_op_.at(i).push_back(rules_.size());
        }
      }
      rules_.push_back(rule);
    }
  }
}

Value RuleSet::apply(const Value& value, const NodeSet& shared) const {
  for (const size_t index : by_op_.at(static_cast<size_t>(value->op()))) {
    const Rule& rule = rules_[index];
    Match match(value, shared);
    Value result;
    const auto replace = [&] {
      result = rule.replacement(match);
      return result && result != value;
    };
    if (!rule.pattern.match(value, match, replace)) continue;
    if (result->dtype() != value->dtype() || result->shape() != value->shape()) {
      internal_error(
          fmt::format("rule {} turned {} into {}", rule.name, type_of(value), type_of(result)));
    }
    return result;
  }
  return nullptr;
}

Graph transform(const Graph& graph, const Transform& replace) {
  return transform_in_order(graph, topological_order(graph.outputs), replace);
}

Graph rewrite(const Graph& graph, const RuleSet& rules) {
  const Values order = topological_order(graph.outputs);
  NodeMap<Values> users = find_users(order);
  for (const Value& output : graph.outputs) users[output.get()].push_back(output);
  Normaliser normaliser(rules);
  return transform_in_order(graph, order, [&](const Value& original, const Value& rebuilt) {
    Value result = normaliser.normalise(rebuilt);
    if (users[original.get()].size() > 1) normaliser.shared.insert(result.get());
    return result;
  });
}

NodeMap<Values> find_users(const Values& order) {
  NodeMap<Values> users;
  for (const Value& node : order) {
    for (const Value& input : node->inputs()) {
      Values& known = users[input.get()];
      if (known.empty() || known.back() != node) known.push_back(node);
    }
  }
  return users;
}

}  // namespace weft::ir
