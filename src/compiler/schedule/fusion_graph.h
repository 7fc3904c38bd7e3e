// The state that fusion's two passes share.
#pragma once

#include "compiler/schedule/fusion.h"

namespace weft::schedule {

constexpr int kNoGroup = -1;

/// Which element of a node belongs to each point of a group's domain.
struct Site {
  Dims coordinates;
  bool per_row = false;

  bool operator==(const Site&) const = default;
};

/// The buffers that a computation binds: the places of nodes in the order, each once for each of
/// its segments, or kFaultWord. Sorted.
using Bindings = std::vector<int>;
constexpr int kFaultWord = -1;

Bindings united(const Bindings& a, const Bindings& b);

/// The cost of computing one element of a node inline.
struct Inlining {
  Bindings bindings;
  int depth = 0;
  double cost = 0;   // In instructions.
  int branches = 1;  // Pieces of concats, all of which are in the code though only one is run.
};

/// The cost of moving one element to or from memory, in instructions.
constexpr double kTransferCost = 20;

struct Group {
  Item item;
  double time = 0;
  Bindings reads;
  int member_count = 0;
  int write_count = 0;  // Of bindings, as far as is known.
};

struct FusionNode {
  Value value;
  std::vector<int> inputs;
  bool isolated = false;
  bool sealed = false;
  bool required = false;  // In memory, whoever reads it.
  bool stored = false;

  int group = kNoGroup;  // The one that computes it as a member, or stores it.
  bool member = false;
  Site site;
  Inlining inlining;
  double ready = -1;  // The time of the latest anchor that it depends on.

  /// Whether other groups load this node, where they would otherwise inline it.
  bool is_boundary() const {
    return stored || ir::is_argument(value->op()) || (member && !ir::is_view(value->op()));
  }
};

/// Going forwards, each anchor starts a group and takes the elementwise work after it as its
/// epilogue. Going backwards, each remaining node is inlined into the kernels that use it, or
/// stored. Every group has a time, and reads only from groups with an earlier one, so no cycle can
/// form.
struct FusionGraph {
  const Target& target;
  std::vector<FusionNode> nodes;  // In topological order.
  std::vector<Group> groups;

  /// The cost of reading the node at `place` from outside its group.
  Inlining reading(int place) const;
  int segments(const FusionNode& node) const { return segment_count(*node.value, target); }
};

void grow_anchor_groups(FusionGraph& graph);
void place_remaining_nodes(FusionGraph& graph);

}  // namespace weft::schedule
