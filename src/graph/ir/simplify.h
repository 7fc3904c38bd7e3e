// The rule sets of the simplifier: constant folding, algebraic identities and view merging.
#pragma once

#include "graph/ir/pattern.h"

namespace weft::ir {

/// Constant folding, and algebra that leaves every bit of the result unchanged.
const std::vector<Rule>& exact_rules();

/// Algebra that may change rounding, or the sign of a zero.
const std::vector<Rule>& rounding_rules();

/// Merges views, moves broadcasts after the arithmetic, and removes empty tensors. All are exact.
const std::vector<Rule>& view_rules();

}  // namespace weft::ir
