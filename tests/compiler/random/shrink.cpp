#include "compiler/random/shrink.h"

#include <algorithm>

#include "compiler/random/conditioning.h"
#include "graph/ir/primitives.h"
#include "graph/ir/rewrite.h"

namespace weft::testing {
namespace {

using ir::Value;

/// Each change leaves fewer nodes, outputs or donations, or a plainer leaf, so shrinking ends.
class Shrinker {
 public:
  Shrinker(RandomGraph failing, const std::function<bool(const RandomGraph&)>& fails)
      : best_(std::move(failing)), fails_(fails) {}

  RandomGraph shrink() && {
    while (end_earlier() || drop_output() || drop_donation() || replace_nodes()) continue;
    return std::move(best_);
  }

 private:
  /// Keeps the graph if it fails too.
  bool attempt(const ir::Graph& graph) {
    if (!std::ranges::all_of(graph.outputs, [&](auto& x) { return conditioning_.admits(x); })) {
      return false;
    }
    RandomGraph candidate{best_.arguments, graph};
    const ir::Values nodes = ir::topological_order(graph.outputs);
    std::erase_if(candidate.graph.donations, [&](const ir::Donation& donation) {
      return std::ranges::none_of(nodes, [&](const Value& node) {
        return node->op() == ir::Op::Input && node->attributes().index == donation.input;
      });
    });
    for (const Value& x : graph.outputs) candidate.tolerances.push_back(conditioning_.tolerance(x));
    if (!fails_(candidate)) return false;
    best_ = std::move(candidate);
    return true;
  }

  /// Makes the first node that is wrong by itself the only output.
  bool end_earlier() {
    for (const Value& node : ir::topological_order(best_.graph.outputs)) {
      if (node->inputs().empty() || best_.graph.outputs == ir::Values{node}) continue;
      if (attempt({{node}})) return true;
    }
    return false;
  }

  bool drop_output() {
    for (size_t i = 0; best_.graph.outputs.size() > 1 && i < best_.graph.outputs.size(); ++i) {
      ir::Graph graph = best_.graph;
      graph.outputs.erase(graph.outputs.begin() + static_cast<int>(i));
      std::erase_if(graph.donations, [&](const ir::Donation& each) { return each.output == i; });
      for (ir::Donation& each : graph.donations) each.output -= each.output > i ? 1 : 0;
      if (attempt(graph)) return true;
    }
    return false;
  }

  bool drop_donation() {
    for (const ir::Donation& donation : std::vector(best_.graph.donations)) {
      ir::Graph graph = best_.graph;
      std::erase(graph.donations, donation);
      if (attempt(graph)) return true;
    }
    return false;
  }

  /// What may stand in for a node: a new input, or one of its own operands.
  ir::Values stand_ins(const Value& node) {
    ir::Values found;
    if (node->inputs().empty() && node->op() != ir::Op::Weight) return found;
    for (const Spread spread : {Spread::Coarse, Spread::Extreme}) {
      found.push_back(best_.arguments.input(node->shape(), node->dtype(), {spread, ++seed_}));
    }
    for (const Value& input : node->inputs()) {
      if (ir::type_of(input) == ir::type_of(node)) found.push_back(input);
    }
    return found;
  }

  /// From the outputs backwards, where one replacement removes the most.
  bool replace_nodes() {
    ir::Values nodes = ir::topological_order(best_.graph.outputs);
    std::ranges::reverse(nodes);
    for (const Value& node : nodes) {
      for (const Value& stand_in : stand_ins(node)) {
        const auto replace = [&](const Value& original, const Value& rebuilt) {
          return original == node ? stand_in : rebuilt;
        };
        if (attempt(ir::transform(best_.graph, replace))) return true;
      }
    }
    return false;
  }

  RandomGraph best_;
  const std::function<bool(const RandomGraph&)>& fails_;
  Conditioning conditioning_{best_.arguments};
  uint64_t seed_ = 0;
};

}  // namespace

RandomGraph shrink(RandomGraph failing, const std::function<bool(const RandomGraph&)>& fails) {
  return Shrinker(std::move(failing), fails).shrink();
}

}  // namespace weft::testing
