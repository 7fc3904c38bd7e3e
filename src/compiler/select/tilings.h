// Tilings: how a workgroup shares out a matmul or an attention, and the shared memory that takes.
// Sizes of shared memory are counted in vectors.
#pragma once

#include <algorithm>
#include <array>
#include <string>
#include <variant>

#include "base/target.h"

namespace weft::selection {

constexpr int kVectorBytes = 16;

/// `width` rows of a left operand, or columns of a right one, by `depth` steps of the inner axis.
/// Both are multiples of four. Shared memory is only ever accessed as whole vectors.
struct TileShape {
  int width;
  int depth;
  /// Whether the source is read in vectors along the depth, and not along the width.
  bool read_along_depth;
  /// The same for shared memory. If the two differ, threads transpose 4 x 4 blocks on the way.
  bool kept_along_depth;

  /// An odd number of vectors between rows spreads them over the banks.
  int pitch() const { return depth / kLanes | 1; }
  /// Shifts each quad of steps, so that the threads that transpose them store to different banks.
  int skew() const { return read_along_depth ? std::max(32 / depth, 1) : 0; }
  /// In vectors.
  int size() const {
    return kept_along_depth ? width * pitch()
                            : depth * (width / kLanes) + skew() * (depth / kLanes - 1);
  }
  bool operator==(const TileShape&) const = default;
};

/// The halves in one vector of shared memory.
constexpr int kOctet = 8;

/// `width` rows of a left operand, or columns of a right one, by `depth` steps of the inner axis.
/// It is kept in the direction in which it is read, since tensor cores load either.
struct HalfTileShape {
  int width;
  int depth;
  bool along_depth;

  int lines() const { return along_depth ? width : depth; }
  int line_vectors() const { return (along_depth ? depth : width) / kOctet; }
  /// An odd number of vectors between lines spreads them over the banks.
  int pitch() const { return line_vectors() | 1; }
  int size() const { return lines() * pitch(); }
  bool operator==(const HalfTileShape&) const = default;
};

/// How a workgroup computes a tile of a GEMM without tensor cores.
struct MatmulTiling {
  /// The grid of threads over the tile, and the quads of rows and columns that each computes.
  int thread_rows;
  int thread_columns;
  int row_quads;
  int column_quads;
  /// Steps of the inner axis that are in shared memory at a time.
  int depth;
  /// Copies of the grid of threads, which share those steps. This split-K within a workgroup keeps
  /// small tiles busy.
  int slices = 1;

  int rows() const { return 4 * thread_rows * row_quads; }
  int columns() const { return 4 * thread_columns * column_quads; }
  int threads() const { return thread_rows * thread_columns * slices; }
  /// The tile of an operand that is `width` rows or columns wide.
  TileShape tile(int width, bool read_along_depth) const;
  /// In vectors, for the worst directions of the operands.
  int shared_size() const;
  bool fits(const Target& target) const;
  bool operator==(const MatmulTiling&) const = default;
};

/// How a workgroup computes a tile of a GEMM on tensor cores.
struct MatrixTiling {
  /// The grid of subgroups over the tile, and the rows and columns that each computes.
  int subgroup_rows;
  int subgroup_columns;
  int own_rows;
  int own_columns;
  int depth;
  int slices = 1;

  int rows() const { return subgroup_rows * own_rows; }
  int columns() const { return subgroup_columns * own_columns; }
  int subgroups() const { return subgroup_rows * subgroup_columns * slices; }
  int threads(const Target& target) const { return subgroups() * target.subgroup_size; }
  /// Each subgroup passes its sums through shared scratch, one row of matrices at a time. In
  /// vectors; the padding avoids bank conflicts.
  int scratch_pitch() const { return own_columns / kLanes + 2; }
  int scratch_size(const Target& target) const;
  /// In vectors, for the worst directions of the operands.
  int shared_size(const Target& target) const;
  bool fits(const Target& target) const;
  bool operator==(const MatrixTiling&) const = default;
};

/// A MatrixTiling for a packed right operand, which subgroups load straight from its buffer.
struct PackedTiling : MatrixTiling {
  /// How many neighbours along K a thread has of each column: more if the operand is quantised.
  int run = kOctet;

  /// Whether several subgroups need the same rows of the left operand, and so share a tile of it.
  bool shares_left() const { return subgroup_columns > 1; }
  /// That tile is in panels, each of which a subgroup reads with one load for each row. The padding
  /// after each avoids bank conflicts.
  int panel_size(int panel_depth) const { return (rows() + 1) * panel_depth / kOctet; }
  int tile_size(int panel_depth) const { return depth / panel_depth * panel_size(panel_depth); }
  /// Between the rows of the slices' sums, where those are added in shared memory.
  int sums_pitch() const { return columns() / kLanes + 1; }
  int shared_size(int panel_depth) const;
  bool fits(const Target& target) const;
  bool operator==(const PackedTiling&) const = default;
};

/// How a workgroup multiplies a few rows by a quantised matrix. Each cluster of its threads has
/// four columns, and shares out K in runs of codes.
struct GemvTiling {
  /// Longer runs make a longer loop body, whose instructions a short kernel waits for.
  static constexpr int kRun = 16;

  int rows;
  int clusters;
  int cluster_size;

  bool operator==(const GemvTiling&) const = default;
};

using GemmTiling = std::variant<MatmulTiling, MatrixTiling, PackedTiling>;

/// A workgroup's rows, columns and depth.
std::array<int, 3> tile_of(const GemmTiling& any);
bool fits(const GemmTiling& any, const Target& target);

struct MatmulChoice {
  GemmTiling tiling;
  /// Split-K: into how many parts the inner axis is cut, each with workgroups of its own.
  int splits = 1;
};

inline constexpr std::array kSplits{1, 2, 3, 4, 6, 8, 16, 64, 256};

std::string name_of(const MatmulChoice& choice);

/// The grid of threads that computes attention. Each has four queries, and four keys at a time.
struct AttentionTiling {
  int thread_rows;
  int thread_columns;
  /// If set, operands pass through shared memory so many features at a time, as in a GEMM. That
  /// takes more barriers, but leaves room for more queries.
  int depth = 0;

  int queries() const { return 4 * thread_rows; }
  int keys() const { return 4 * thread_columns; }
  int threads() const { return thread_rows * thread_columns; }
  bool operator==(const AttentionTiling&) const = default;
};

/// AttentionTiling for tensor cores.
struct MatrixAttentionTiling {
  int subgroups;
  int keys;
  int row_blocks = 1;  // Of queries, for each subgroup. Several need known register layouts.
};

/// Flash decoding, with a workgroup for each few queries and each part of the keys.
struct RowAttentionTiling {
  int threads;
  int max_parts = 1;
};

using AttentionChoice = std::variant<AttentionTiling, MatrixAttentionTiling, RowAttentionTiling>;

/// The tiles of an attention kernel. Keys and values take turns in one stretch of shared memory.
struct AttentionTiles {
  AttentionTiling tiling;
  TileShape queries;
  TileShape keys;
  TileShape values;
  TileShape weights;

  // Where each starts in shared memory, in vectors. The queries are first, and give way to the
  // values unless they are whole.
  int keys_base() const { return queries.size(); }
  int values_base() const { return tiling.depth > 0 ? 0 : keys_base(); }
  int weights_base() const {
    return std::max(keys_base() + keys.size(), values_base() + values.size());
  }
  /// One vector for each thread, to reduce maxima and sums along rows.
  int statistics_base() const { return weights_base() + weights.size(); }
  int statistics_pitch() const { return tiling.thread_columns + 1; }
  int shared_size() const { return statistics_base() + tiling.thread_rows * statistics_pitch(); }
  bool operator==(const AttentionTiles&) const = default;
};

/// AttentionTiles for tensor cores. The queries pass through the start of shared memory once; keys
/// and values then lie there side by side.
struct MatrixAttentionTiles {
  int subgroups;
  HalfTileShape queries;
  HalfTileShape keys;
  HalfTileShape values;
  int row_blocks = 1;
  bool is_direct = false;  // Whether the softmax works on the accumulators' registers.

  int block_rows() const { return queries.width / subgroups / row_blocks; }
  HalfTileShape weights() const { return {block_rows(), keys.width, true}; }
  // Each subgroup's scratch for scores or results, in vectors.
  int scratch_base() const { return is_direct ? 0 : keys.size() + values.size(); }
  int scratch_columns() const { return is_direct ? std::min(keys.width, 32) : keys.width; }
  int scratch_pitch() const { return scratch_columns() / kLanes | 1; }
  int scratch_size() const { return block_rows() * scratch_pitch(); }
  int shared_size() const {
    return std::max(
        {queries.size(), keys.size() + values.size(), scratch_base() + subgroups * scratch_size()});
  }
  bool operator==(const MatrixAttentionTiles&) const = default;
};

/// Flash decoding: each cluster has four keys at a time, and each of its threads a few features.
struct RowAttentionTiles {
  int clusters;
  int cluster_size;
  int quads;    // Of features, in each thread.
  int queries;  // Up to four, which share the loads of keys and values.
  int max_parts;

  int keys() const { return kLanes * clusters; }
  int threads() const { return clusters * cluster_size; }
  bool operator==(const RowAttentionTiles&) const = default;
};

using AnyAttentionTiles = std::variant<AttentionTiles, MatrixAttentionTiles, RowAttentionTiles>;

}  // namespace weft::selection
