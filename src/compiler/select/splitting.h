// A long fold as several shorter ones, which run in more than one pass.
#pragma once

#include "graph/ir/node.h"

namespace weft::codegen {

/// Split-K: a batch of shorter products, and their sum.
ir::Value split_inner_axis(const ir::Value& product, int64_t parts);

/// Lets the tiled templates multiply small integers, in parts whose float sums are exact. Null if
/// the operands are floats or too large, or the product is too narrow for tiles.
ir::Value multiply_integers_as_floats(const ir::Value& product);

/// Folds each of a row's parts, and then their results.
ir::Value split_reduction(const ir::Value& reduction, int64_t parts);

/// Scans each part of a row, which then takes in the total of those before it. Also for a
/// Recurrence.
ir::Value split_scan(const ir::Value& scan, int64_t part_length);

}  // namespace weft::codegen
