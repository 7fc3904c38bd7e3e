#pragma once

#include "compiler/select/tuning.h"
#include "graph/ir/node.h"

namespace weft::codegen {

/// Makes `parts` the batch of partial products that stands for `whole`, whose choice it keeps.
ir::Value mark_as_parts_of(const ir::Node& whole, const ir::Value& parts);
bool is_split(const ir::Node& product);

bool has_room_for_tiles(const ir::Node& product);
/// False if a MatMul is too narrow for tiles, or not of floats. It then runs as the reduction that
/// it decomposes into.
bool is_worth_tiling(const ir::Node& product);

/// Whether the left (0) or right (1) operand, with these strides, is nearer to contiguous along the
/// inner axis than across it.
bool is_read_along_depth(const std::vector<double>& strides, size_t side);

/// The tiling that should be fastest for a MatMul, if it is worth one.
std::optional<Chosen<MatmulChoice>> choose_matmul(const ir::Node& product, const Target& target,
                                                  const Tuning& tuning);

}  // namespace weft::codegen
