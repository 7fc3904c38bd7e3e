#include "onnx/expansion.h"

#include <algorithm>

#include "base/error.h"
#include "onnx/budget.h"

namespace weft::onnx {
namespace {

/// Of a graph, with its subgraphs and what it calls.
struct Expansion {
  int64_t nodes = 0;
  int depth = 0;
};

class Expander {
 public:
  explicit Expander(const proto::Model& model) : model_(model) {}

  /// `depth` is that of the graph itself.
  Expansion measure(const proto::Graph& graph, int depth) {
    check_nesting(depth);
    Expansion total{std::ssize(graph.nodes)};
    const auto add = [&](const Expansion& inner) {
      total = {total.nodes + inner.nodes, std::max(total.depth, inner.depth + 1)};
    };
    for (const proto::Node& node : graph.nodes) {
      for (const proto::Attribute& attribute : node.attributes) {
        if (attribute.graph) add(measure(*attribute.graph, depth + 1));
      }
      if (model_.functions.contains(node.op)) add(measure_call(node.op, depth + 1));
    }
    if (total.nodes > kMostNodes) refuse_more_nodes(kMostNodes);
    check_nesting(depth + total.depth);
    return total;
  }

 private:
  Expansion measure_call(const std::string& op, int depth) {
    const auto [entry, is_new] = functions_.try_emplace(op);
    if (is_new) entry->second = measure(model_.functions.find(op)->second.body, depth);
    if (!entry->second) fail(ErrorKind::InvalidFile, "function '{}' calls itself without end", op);
    return *entry->second;
  }

  const proto::Model& model_;
  std::map<std::string_view, std::optional<Expansion>> functions_;  // Empty while it is measured.
};

}  // namespace

void check_expansion(const proto::Model& model) { Expander(model).measure(model.graph, 0); }

}  // namespace weft::onnx
