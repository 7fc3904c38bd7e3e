#include "onnx/budget.h"

#include <algorithm>

#include "base/error.h"
#include "onnx/proto.h"

namespace weft::onnx {
namespace {

/// The size of a graph once its subgraphs and function calls are inlined.
struct Expansion {
  int64_t nodes = 0;
  int depth = 0;
};

class ExpansionCounter {
 public:
  explicit ExpansionCounter(const proto::Model& model) : model_(model) {}

  /// `depth` is the nesting depth of `graph` itself.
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
    if (total.nodes > kMaxNodes) refuse_more_nodes(kMaxNodes);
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
  std::map<std::string_view, std::optional<Expansion>> functions_;  // Empty while in progress.
};

}  // namespace

void check_expansion(const proto::Model& model) { ExpansionCounter(model).measure(model.graph, 0); }

void Budget::spend_nodes(int64_t count) {
  if (count > left_.nodes) refuse_more_nodes(limits_.nodes);
  left_.nodes -= count;
}

void Budget::spend_elements(int64_t count) {
  if (!has_elements(count)) {
    fail(ErrorKind::Unsupported, "a model's tables may have at most {} entries in all",
         limits_.host_elements);
  }
  left_.host_elements -= count;
}

void refuse_more_nodes(int64_t most) {
  fail(ErrorKind::Unsupported,
       "a model may have at most {} nodes, with its functions expanded and short loops unrolled",
       most);
}

void check_nesting(int depth) {
  if (depth > kDeepestNesting) {
    fail(ErrorKind::Unsupported, "subgraphs and function calls may nest at most {} deep",
         kDeepestNesting);
  }
}

}  // namespace weft::onnx
