// Operands and accumulators of tensor cores (cooperative matrices). The operands are float16 tiles
// in shared memory. A tile that is kept along its depth may hold two int8 in the place of each
// half.
#pragma once

#include "compiler/codegen/tile.h"

namespace weft::codegen {

using selection::HalfTileShape;
using selection::kOctet;

/// Two F32 vectors, rounded to the eight halves of one U32 vector.
Expr pack_octet(const Expr& first, const Expr& second);

class HalfTile {
 public:
  /// Loads an F32 vector of the operand. The coordinates are within the tile, and one has lanes.
  using Source = std::function<Expr(const Dim& across, const Dim& depth)>;

  /// Loads a vector of shared memory, as the U32 words that it holds.
  using VectorSource = std::function<Expr(const Dim& line, const Dim& vector)>;

  /// The tile starts at vector `base` of `memory`, which holds U32 vectors.
  HalfTile(Builder& builder, HalfTileShape shape, MemoryRef memory, Dim base)
      : builder_(builder), shape_(shape), memory_(memory), base_(std::move(base)) {}

  /// Loads this thread's share of the tile into registers, for a later `stage` to shared memory.
  std::vector<Expr> fetch(const Dim& thread, int threads, const Source& source) const;
  std::vector<Expr> fetch_vectors(const Dim& thread, int threads, const VectorSource& source) const;
  void stage(const Dim& thread, int threads, const std::vector<Expr>& fetched) const;
  /// Rounds two F32 vectors, and stores them as vector `octet` of a line.
  void store(const Dim& line, const Dim& octet, const Expr& first, const Expr& second) const;

  /// The subgroup's matrix that starts at these coordinates.
  Expr load(Form form, const Dim& across, const Dim& depth, Base base = Base::F16) const;

 private:
  int vectors() const { return shape_.lines() * shape_.line_vectors(); }
  /// The line that the `turn`th run of threads moves, swizzled to avoid bank conflicts.
  Dim line_at(const Dim& turn) const;
  Dim slot(const Dim& line, const Dim& octet) const {
    return base_ + line * shape_.pitch() + octet;
  }

  Builder& builder_;
  HalfTileShape shape_;
  MemoryRef memory_;
  Dim base_;
};

/// A subgroup's part of a GEMM: a grid of accumulator matrices, in variables.
class MatrixSums {
 public:
  /// The sizes count elements. Depths count halves, so for I32 sums they count pairs of bytes.
  MatrixSums(Builder& builder, int rows, int columns, Base base = Base::F32);

  /// Loads an operand's matrix at an offset along M or N, and one along K.
  using Operand = std::function<Expr(int across, int depth)>;
  void multiply_add(const Operand& left, const Operand& right, int depth) const;
  /// The matrix at this row and column of the grid.
  Expr get(int row, int column) const { return builder_.load(variables_[row * columns_ + column]); }

  /// Multiplies each matrix of a row block by `factors`, element for element.
  void scale(int row_block, const Expr& factors) const;

  /// A row block is one row of the grid. In shared memory, its rows lie `pitch` F32 vectors apart.
  int row_blocks() const { return row_blocks_; }
  void store_row_block(int row_block, MemoryRef memory, const Dim& base, int pitch,
                       int first_column, int columns) const;

 private:
  Builder& builder_;
  MatrixShape unit_;
  int row_blocks_;
  int columns_;  // Of matrices.
  Variables variables_;
};

}  // namespace weft::codegen
