// Layout assignment: the order in memory of each value's axes, its packing and its stored type.
#pragma once

#include "compiler/schedule/packing.h"
#include "graph/ir/strides.h"

namespace weft::schedule {

using ir::Op;
using ir::Value;

class Layouts {
 public:
  Layouts() = default;
  /// `order` is topological. The nodes in `row_major` are kept row-major.
  Layouts(const ir::Values& order, const ir::NodeSet& row_major);

  // As in ir::Strides.
  const std::vector<double>& strides(const ir::Node& node) const { return strides_.of(node); }
  std::vector<double> source_strides(const ir::Node& node) const {
    return strides_.of_source(node);
  }
  std::vector<int> axis_order(const ir::Node& node) const { return strides_.axis_order(node); }
  bool is_row_major(const ir::Node& node) const;
  const Packing& packing(const ir::Node& node) const { return layouts_.at(&node).packing; }
  void pack(const ir::Node& node, Packing packing) {
    layouts_.at(&node).packing = std::move(packing);
  }
  /// The type of the elements in the node's buffer. For a float it may be narrower than its own.
  DType stored_type(const ir::Node& node) const {
    return layouts_.at(&node).stored_type.value_or(node.dtype());
  }
  void store_as(const ir::Node& node, DType dtype) { layouts_.at(&node).stored_type = dtype; }
  /// Where the element at `at` lies in the buffer of a stored node.
  Dim position(const ir::Node& node, const Dims& at) const;

 private:
  struct Layout {
    Packing packing;
    std::optional<DType> stored_type;
  };

  ir::Strides strides_;
  ir::NodeMap<Layout> layouts_;
};

}  // namespace weft::schedule
