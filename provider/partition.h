// Splits one of ONNX Runtime's graphs into the largest groups of nodes that Weft can run, and the
// nodes that it leaves to other providers.
#pragma once

#include "provider/graph.h"

namespace weft::provider {

struct Partition {
  /// Each group can become one node without making a cycle.
  std::vector<Nodes> groups;
  /// For each node that is left: its name, its op and the reason.
  std::vector<std::string> refusals;
};

/// `has_compute` is as in Target. The body of a control flow node that Weft can run whole gets no
/// groups, as it is taken with that node.
Partition partition(const OrtGraph* graph, bool has_compute);

}  // namespace weft::provider
