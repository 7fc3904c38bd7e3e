#pragma once

#include <algorithm>

#include "compiler/select/tuning.h"
#include "graph/ir/node.h"

namespace weft::codegen {

/// The tiles of an attention kernel. Keys and values take turns in one stretch of shared memory.
struct AttentionTiles {
  AttentionTiling tiling;
  TileShape queries;
  TileShape keys;
  TileShape values;
  TileShape weights;

  // Where each starts in shared memory, in vectors. The queries are first.
  int keys_and_values_base() const { return queries.size(); }
  int weights_base() const { return keys_and_values_base() + std::max(keys.size(), values.size()); }
  /// One vector for each thread, to fold maxima and sums along rows.
  int statistics_base() const { return weights_base() + weights.size(); }
  int statistics_pitch() const { return tiling.thread_columns + 1; }
  int shared_size() const { return statistics_base() + tiling.thread_rows * statistics_pitch(); }
};

/// The same on matrix units. The queries pass through the start of shared memory once; keys and
/// values then lie there side by side.
struct MatrixAttentionTiles {
  int subgroups;
  HalfTileShape queries;
  HalfTileShape keys;
  HalfTileShape values;

  int strip_rows() const { return queries.width / subgroups; }
  HalfTileShape weights() const { return {strip_rows(), keys.width, true}; }
  // Each subgroup's strip of scores or results, in vectors.
  int strips_base() const { return keys.size() + values.size(); }
  int strip_pitch() const { return keys.width / kernel::kLanes | 1; }
  int strip_size() const { return strip_rows() * strip_pitch(); }
  int shared_size() const {
    return std::max(queries.size(), strips_base() + subgroups * strip_size());
  }
};

/// For one query: each team has four keys at a time, and each of its threads four features.
struct RowAttentionTiles {
  int teams;
  int team_size;
};

using AnyAttentionTiles = std::variant<AttentionTiles, MatrixAttentionTiles, RowAttentionTiles>;

/// Gives nothing if the heads are too large for shared memory, or of a size that is not fixed.
std::optional<Chosen<AnyAttentionTiles>> choose_attention(const ir::Node& attention,
                                                          const Target& target,
                                                          const Tuning& tuning);

}  // namespace weft::codegen
