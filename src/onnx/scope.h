// Scope: the values and attributes that the nodes of a graph, subgraph or function body can see.
#pragma once

#include <unordered_map>

#include "onnx/call.h"

namespace weft::onnx {

struct Scope {
  const proto::Graph& graph;
  int64_t opset;
  const Scope* outer = nullptr;  // The scope around a subgraph.
  /// The attributes of the call to the enclosing function, followed by that function's defaults.
  std::vector<Call::Binding> attributes;
  std::string prefix;  // Goes before each node's name.
  int depth = 0;
  std::unordered_map<std::string_view, Value> values;
  /// The initializers that were read. Any stage can find them again, so none crosses a graph break.
  mutable std::unordered_map<std::string_view, Value> constants;

  /// Null for an optional input that is left out.
  Value find(std::string_view name, Weights& weights) const;
  /// A node's attributes, with those that refer to the function's call resolved.
  std::vector<Call::Binding> bind(const std::vector<proto::Attribute>& own) const;
  /// The `values` that the nodes from `first` on, or the graph's outputs, read; sorted by name.
  decltype(Frame::values) live_values(size_t first) const;
  /// If the node at `first` is a NonZero, gives its result to the later nodes that duplicate it.
  void share_with_duplicates(size_t first);
};

}  // namespace weft::onnx
