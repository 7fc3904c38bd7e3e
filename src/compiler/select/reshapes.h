// A reshape *scatters* if it merges axes that are not neighbours in memory, as group norm's does on
// a channels-last image. Nothing that works on the merged axis can read in order.
#pragma once

#include <memory>

#include "graph/ir/pattern.h"
#include "graph/ir/strides.h"

namespace weft::selection {

/// Moves the merge after the reductions and elementwise ops that follow it, which then see the axes
/// as they lie. It often meets a reshape that undoes it.
ir::Rule delay_scattering_reshapes(const std::shared_ptr<ir::Strides>& strides);

}  // namespace weft::selection
