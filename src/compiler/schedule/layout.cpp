#include "compiler/schedule/layout.h"

#include <algorithm>

namespace weft::schedule {

Layouts::Layouts(const ir::Values& order, const ir::NodeSet& row_major) {
  for (const Value& node : order) {
    strides_.add(node, row_major.contains(node.get()));
    layouts_.try_emplace(node.get());
  }
}

bool Layouts::is_row_major(const ir::Node& node) const {
  std::vector<int> order = axis_order(node);
  std::erase_if(order, [&](int axis) { return node.dim(axis) == 1; });
  return std::ranges::is_sorted(order);
}

Dim Layouts::position(const ir::Node& node, const Dims& at) const {
  const std::vector<int> order = axis_order(node);
  return packing(node).position(flatten(pick(at, order), pick(node.shape(), order)));
}

}  // namespace weft::schedule
