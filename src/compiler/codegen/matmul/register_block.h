// GEMM without shared memory: each thread computes a block of the result in registers.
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

/// The longest run of the inner axis over which only one coordinate of the operand's source moves:
/// in a convolution, the channels of one tap. Looping over runs keeps divisions and edge checks out
/// of the innermost loop.
Dim run_length(const ir::Node& left);

/// Computes a block of the item's matmul, whose K is a multiple of four. The block may overhang.
Accumulators multiply_block(const Context& context, const Block& block);

/// The GEMM for a target on which shared memory gains nothing.
std::string emit_unshared_matmul(const Context& context);

}  // namespace weft::codegen
