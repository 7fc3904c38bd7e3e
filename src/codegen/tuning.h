#pragma once

#include <optional>

#include "base/decision.h"
#include "base/target.h"
#include "codegen/tile.h"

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

struct MatmulChoice {
  MatmulTiling tiling;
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

/// What steers the choice of kernels, besides the target.
struct Tuning {
  /// Whether products and attention may round float32 operands to float16.
  bool half_operands = false;
  Winners winners;
  /// For tests: these are taken for every product or attention in a graph, if they fit.
  std::optional<MatmulChoice> matmul;
  std::optional<AttentionTiling> attention;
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
