#pragma once

#include "codegen/tuning.h"
#include "ir/node.h"

namespace weft::codegen {

/// Marks, in its `index`, a MatMul whose last batch axis counts the parts of a split inner axis.
constexpr int64_t kSplitProduct = 1;

/// The tiling that should be fastest for a MatMul. Gives nothing if the product is too narrow for
/// tiles, or not of floats: it then runs as the reduction that it decomposes into.
std::optional<MatmulChoice> choose_matmul(const ir::Node& product, const Target& target,
                                          const Tuning& tuning);

}  // namespace weft::codegen
