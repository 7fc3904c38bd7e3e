#pragma once

#include <string_view>
#include <vector>

#include "compiler/select/tilings.h"

namespace weft::testing {

/// The programs that `sweep` has graphs for, by the names in docs/architecture.md.
std::vector<std::string_view> swept_programs();

/// Runs the program over awkward sizes, on each device that has it, against the reference. The
/// first rounds take small tilings, and later ones those of real work; WEFT_FIRST_SEED and
/// WEFT_SEEDS choose the rounds.
void sweep(std::string_view program);

/// A packed tiling with as few matrices as the target allows, which a software driver compiles
/// fast.
selection::PackedTiling smallest_packed(const Target& target, int subgroup_rows,
                                        int subgroup_columns, int slices);

}  // namespace weft::testing
