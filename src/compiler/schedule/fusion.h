// Kernel fusion: groups nodes into anchors with their prologues and epilogues.
#pragma once

#include "compiler/schedule/schedule.h"

namespace weft::schedule {

/// Whether the node is an anchor: a node that a template computes, and that no Reader can inline.
bool needs_template(const ir::Node& node);
/// Whether the node's template reads that input only on a path for unusual values.
bool is_seldom_read(const ir::Node& node, size_t input);

/// Whether the node is a Gather whose indices are not known to be in range.
bool may_fault(const ir::Node& node);

struct FusionLimits {
  ir::NodeSet required;  // Stored, whoever reads them.
  ir::NodeSet isolated;  // Fused with nothing but views.
  ir::NodeSet sealed;    // Their users do not join their anchor's kernel.
};

/// Divides a graph, given in topological order, into kernels, in an order in which they can run.
std::vector<Item> fuse_kernels(const ir::Values& order, const FusionLimits& limits,
                               const Target& target);

}  // namespace weft::schedule
