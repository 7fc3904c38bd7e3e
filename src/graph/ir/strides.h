// The order in memory of each value's axes, were it stored. A value takes the order of its largest
// input, so no kernel transposes unless it has to.
#pragma once

#include "graph/ir/node.h"

namespace weft::ir {

class Strides {
 public:
  /// Derives the strides of `value`, and first those of all that it depends on. A value that is
  /// added with `is_row_major` before any of its users keeps that order, whatever its inputs have.
  void add(const Value& value, bool is_row_major = false);

  /// About how far a step along each axis moves in memory; zero if the value repeats along it.
  const std::vector<double>& of(const Node& node) const { return entries_.at(&node).strides; }
  /// For a view that is stored: how far a step moves in what it is copied from.
  std::vector<double> of_source(const Node& node) const { return derive(node).strides; }
  /// The axes, outermost first.
  std::vector<int> axis_order(const Node& node) const;

 private:
  struct Entry {
    std::vector<double> strides;
    /// The number of the kernel that set the order. Ties go to the latest, as that is the kernel
    /// that will write the value.
    size_t origin = 0;
    Value node;  // Keeps the key's address from being reused.
  };

  Entry derive(const Node& node) const;
  size_t dominant_input(const Node& node) const;

  NodeMap<Entry> entries_;
};

}  // namespace weft::ir
