// Bitonic sort, in runs of stages that a workgroup can do in its own memory.
#pragma once

#include "graph/ops/sort.h"

namespace weft::ops {

/// Orders each pair of elements whose positions differ in `bit` alone.
struct SortStage {
  int bit;
  /// A pair descends if its positions have this bit set. If it is negative, all pairs ascend.
  int direction_bit;

  bool operator==(const SortStage&) const = default;
};

/// The property of a SortStages node, whose input is a list of uint64.
struct SortStages {
  /// A workgroup has `2^block_bits` elements. That many bits of their positions cover all `stages`.
  int block_bits = 0;
  std::vector<SortStage> stages;

  bool operator==(const SortStages&) const = default;
};
inline std::string describe(const SortStages& network) {
  return std::to_string(network.stages.size()) + " stages";
}

/// Whether the keys of an ArgSort node have no more than 32 bits.
bool has_narrow_keys(const ir::Node& argsort);

/// Such an ArgSort, as SortStages over words that hold a key above its position. No two are equal,
/// so the sort is stable.
Value argsort_by_network(const ir::Node& argsort, int block_bits);

}  // namespace weft::ops
