// GraphKey: a graph as a plan cache key. Nodes are hash-consed, so comparing keys walks no graph.
#pragma once

#include <string>
#include <utility>

#include "graph/ir/graph.h"

namespace weft::detail {

struct GraphKey {
  ir::Values outputs;
  std::vector<std::pair<ir::Value, std::string>> labels;  // In topological order.
  std::vector<ir::Donation> donations;
  bool is_checked = false;  // All indices are known to be in range, so the plan cannot fail.

  bool operator==(const GraphKey&) const = default;
  ir::Graph to_graph() const;
};

}  // namespace weft::detail
