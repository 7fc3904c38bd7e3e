// A block of a matrix product that one thread computes alone, straight from its readers.
#pragma once

#include "compiler/codegen/templates.h"
#include "compiler/codegen/tile.h"

namespace weft::codegen {

struct Block {
  Dims batch;
  /// The first row and column, and how many quads of each there are.
  Dim row;
  Dim column;
  int row_quads;
  int column_quads;
};

/// Of the item's anchor, whose inner axis is a multiple of four. The block may overhang its edges.
Accumulators multiply_block(const Context& context, const Block& block);

/// The product for a target whose threads gain nothing by sharing tiles.
std::string emit_unshared_matmul(const Context& context);

}  // namespace weft::codegen
