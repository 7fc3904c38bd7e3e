// Prints a graph as text.
#pragma once

#include <string>

#include "graph/ir/graph.h"

namespace weft::ir {

/// Numbers nodes as `%0`, `%1`... in topological order, so that listings can refer to each other.
class NodeNames {
 public:
  explicit NodeNames(const Values& roots);
  std::string operator()(const Value& node) const;

 private:
  NodeMap<size_t> numbers_;
};

/// One line for each node, with its source names.
std::string to_string(const Graph& graph);

}  // namespace weft::ir
