// Scheduling for fragment shaders. A thread can write only its own texel, so a kernel has one
// output, packed so that each texel holds what one thread computes.
#pragma once

#include "compiler/schedule/fusion.h"

namespace weft::schedule {

/// Where a kernel's outputs are not one value in its anchor's order, ends its group earlier for the
/// next try, and returns true.
bool seal_unwritable_groups(const std::vector<Item>& items, const Layouts& layouts,
                            FusionLimits& limits);

/// Chooses the packing of each item's output. The nodes in `required` keep the default.
void pack_outputs(Schedule& schedule, const ir::NodeSet& required, const Target& target);

/// Whether neighbouring rows of a reduction are neighbours in its input, and so come as vectors.
bool has_vector_rows(const ir::Node& reduction, const Layouts& layouts);

}  // namespace weft::schedule
