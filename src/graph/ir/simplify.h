#pragma once

#include "graph/ir/pattern.h"

namespace weft::ir {

/// Algebra that leaves every bit of the result as it was.
const std::vector<Rule>& exact_rules();

/// Algebra that may change rounding, or the sign of a zero.
const std::vector<Rule>& rounding_rules();

/// Merges views, moves broadcasts after the arithmetic, and removes empty tensors. All are exact.
const std::vector<Rule>& view_rules();

}  // namespace weft::ir
