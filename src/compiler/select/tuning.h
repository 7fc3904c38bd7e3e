#pragma once

#include <optional>
#include <variant>

#include "base/decision.h"
#include "base/dtype.h"
#include "base/target.h"
#include "compiler/codegen/half_tile.h"
#include "compiler/codegen/tile.h"

namespace weft::codegen {

/// How a workgroup computes a tile of a matrix product.
struct MatmulTiling {
  /// The grid of threads over the tile, and the quads of rows and columns that each computes.
  int thread_rows;
  int thread_columns;
  int row_quads;
  int column_quads;
  /// Steps of the inner axis that are in shared memory at a time.
  int depth;
  /// Copies of the grid of threads, which share those steps. They keep small tiles busy.
  int slices = 1;

  int rows() const { return 4 * thread_rows * row_quads; }
  int columns() const { return 4 * thread_columns * column_quads; }
  int threads() const { return thread_rows * thread_columns * slices; }
  /// The tile of an operand that is `width` rows or columns wide.
  TileShape tile(int width, bool read_along_depth) const;
  /// In vectors, for the worst directions of the operands.
  int shared_size() const;
  bool fits(const Target& target) const;
};

/// The same on matrix units.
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
  /// Each subgroup hands over its sums a strip at a time. In vectors; the pad spreads the banks.
  int strip_pitch() const { return own_columns / kernel::kLanes + 2; }
  int strips_size(const Target& target) const;
  /// In vectors, for the worst directions of the operands.
  int shared_size(const Target& target) const;
  bool fits(const Target& target) const;
};

using ProductTiling = std::variant<MatmulTiling, MatrixTiling>;

/// A workgroup's rows, columns and depth.
std::array<int, 3> tile_of(const ProductTiling& any);
bool fits(const ProductTiling& any, const Target& target);

struct MatmulChoice {
  ProductTiling tiling;
  /// Into how many parts the inner axis is cut, each with workgroups of its own.
  int splits = 1;
};

/// The grid of threads that computes attention. Each has four queries, and four keys at a time.
struct AttentionTiling {
  int thread_rows;
  int thread_columns;

  int queries() const { return 4 * thread_rows; }
  int keys() const { return 4 * thread_columns; }
  int threads() const { return thread_rows * thread_columns; }
};

/// The same on matrix units. Each subgroup has one strip of queries.
struct MatrixAttentionTiling {
  int subgroups;
  int keys;
};

/// The same with a workgroup for each query.
struct RowAttentionTiling {
  int threads;
};

using AttentionChoice = std::variant<AttentionTiling, MatrixAttentionTiling, RowAttentionTiling>;

/// What steers the choice of kernels, besides the target.
struct Tuning {
  /// Whether products and attention may round float32 operands to float16.
  bool half_operands = false;
  Winners winners;
  /// For tests: these are taken for every product or attention in a graph, if they fit.
  std::optional<MatmulChoice> matmul;
  std::optional<AttentionChoice> attention;

  /// Whether sums of `depth` products of this type may run on the target's matrix units.
  bool allows_matrix_units(DType dtype, const Dim& depth, const Target& target) const;
};

/// A candidate, and the decision that it came from.
template <typename Choice>
struct Chosen {
  Choice choice;
  Decision decision;
};

/// Takes the tuned winner for this work and these sizes, or else the first candidate.
Decision decide(std::string_view work, std::span<const int64_t> sizes,
                std::vector<std::string> candidates, const Tuning& tuning);

}  // namespace weft::codegen
