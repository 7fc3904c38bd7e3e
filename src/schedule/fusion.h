#pragma once

#include "schedule/schedule.h"

namespace weft::schedule {

/// Whether the node is an anchor: one that a template computes, and no reader can inline.
bool needs_template(const ir::Node& node);

/// Whether the node is a Gather whose indices are not known to be in range.
bool may_fault(const ir::Node& node);

/// Divides a graph, given in topological order, into kernels, in an order in which they can run.
/// The nodes in `required` are stored. Those in `isolated` fuse with nothing but views.
std::vector<Item> fuse_kernels(const ir::Values& order, const ir::NodeSet& required,
                               const ir::NodeSet& isolated, const Target& target);

}  // namespace weft::schedule
