// Layout assignment: the order in memory of each value's axes. A value takes the order of its
// largest input, so no kernel transposes unless it has to.
#pragma once

#include "compiler/schedule/packing.h"
#include "graph/ir/node.h"

namespace weft::schedule {

using ir::Op;
using ir::Value;

class Layouts {
 public:
  Layouts() = default;
  /// `order` is topological. The nodes in `row_major` are kept row-major.
  Layouts(const ir::Values& order, const ir::NodeSet& row_major);

  /// About how far a step along each axis moves in memory; zero if the value repeats along it.
  const std::vector<double>& strides(const ir::Node& node) const;
  /// The axes, outermost first.
  std::vector<int> axis_order(const ir::Node& node) const;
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
    std::vector<double> strides;
    /// The place in the graph of the kernel that set the order. Ties go to the latest, as that is
    /// the kernel that will write the value.
    size_t origin = 0;
    Packing packing;
    std::optional<DType> stored_type;
  };

  Layout derive(const ir::Node& node, size_t place) const;
  size_t dominant_input(const ir::Node& node) const;

  ir::NodeMap<Layout> layouts_;
};

}  // namespace weft::schedule
