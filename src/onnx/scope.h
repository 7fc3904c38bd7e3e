#pragma once

#include <unordered_map>

#include "onnx/call.h"

namespace weft::onnx {

/// What the nodes of the main graph, a subgraph or a function's body can see.
struct Scope {
  const proto::Graph& graph;
  int64_t opset;
  const Scope* outer = nullptr;  // Of a subgraph.
  /// Of the call to the enclosing function, followed by that function's defaults.
  std::vector<Call::Binding> attributes;
  std::string prefix;  // Of the nodes' names.
  int depth = 0;
  std::unordered_map<std::string_view, ir::Value> values;
  /// The initializers that were read. Any stage can find them again, so they never cross a cut.
  mutable std::unordered_map<std::string_view, ir::Value> constants;

  /// Null for an optional input that is left out.
  ir::Value find(std::string_view name, Weights& weights) const;
  /// A node's attributes, with those that refer to the function's call resolved.
  std::vector<Call::Binding> bind(const std::vector<proto::Attribute>& own) const;
  /// The `values` that the nodes from `first` on, or the graph's outputs, read; sorted by name.
  decltype(Frame::values) live_values(size_t first) const;
  /// Gives the results of the node at `first` to the later ones that repeat it.
  void share_with_repeats(size_t first);
};

}  // namespace weft::onnx
