// A summary of attention's masks, by which flash attention skips the blocks of keys that are wholly
// masked, and reads no mask where nothing is. Layers with equal masks share one summary.
#pragma once

#include "graph/ops/attention.h"

namespace weft::selection {

/// A score this low has a weight of exactly zero in a row that has one above kOrdinaryScore.
constexpr double kMaskedScore = -1e30;
constexpr double kOrdinaryScore = -1e29;

/// The columns of a summary. Each is the number of a block of keys.
enum KeyBlockColumn : uint8_t {
  FirstNeeded,
  MinusEnd,     // The end of the needed blocks, negated, so that all columns are minima.
  FirstMasked,  // The blocks before it are whole, and their scores are not changed.
  KeyBlockColumns,
};

/// Int32 [batch..., blocks of queries, KeyBlockColumns], for blocks of these sizes.
ir::Value summarise_key_blocks(const ops::Attention& parts, int queries, int keys);

}  // namespace weft::selection
