// Coordinates as expressions in those of a kernel's domain.
#pragma once

#include "graph/ir/view_index.h"

namespace weft::schedule {

/// Whether the expressions are too large to take through another view. They can double in size with
/// each reshape of a transposed value.
bool is_unwieldy(const Dims& coordinates);

/// A coordinate symbol for each axis of a kernel's domain.
Dims domain_coordinates(const Dims& domain);

/// `coordinates`, which are in terms of the domain's symbols, at the point `at` of the domain.
Dims place(const Dims& coordinates, const Dims& at);

}  // namespace weft::schedule
