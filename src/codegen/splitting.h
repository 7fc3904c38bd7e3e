// A long fold as several shorter ones, which run in more than one pass.
#pragma once

#include "ir/node.h"

namespace weft::codegen {

/// Split-K: a batch of shorter products, and their sum.
ir::Value split_inner_axis(const ir::Value& product, int64_t parts);

/// Folds each of a row's parts, and then their results.
ir::Value split_reduction(const ir::Value& reduction, int64_t parts);

/// Scans each part of a row, which then takes in the total of those before it.
ir::Value split_scan(const ir::Value& scan, int64_t part_length);

}  // namespace weft::codegen
