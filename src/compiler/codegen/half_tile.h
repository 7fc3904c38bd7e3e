// Operands of the matrix units: float16 tiles in shared memory.
#pragma once

#include <functional>

#include "compiler/kernel/builder.h"
#include "compiler/select/tilings.h"

namespace weft::codegen {

using selection::HalfTileShape;
using selection::kOctet;

class HalfTile {
 public:
  /// Gives an F32 vector of the source. One of the coordinates, which are within the tile, has
  /// lanes.
  using Source = std::function<kernel::Expr(const Dim& across, const Dim& depth)>;

  /// The tile starts at vector `base` of `memory`, which holds U32 vectors.
  HalfTile(kernel::Builder& builder, HalfTileShape shape, kernel::MemoryRef memory, Dim base)
      : builder_(builder), shape_(shape), memory_(memory), base_(std::move(base)) {}

  /// Reads the share of one of `threads` threads into registers, to be staged later.
  std::vector<kernel::Expr> fetch(const Dim& thread, int threads, const Source& source) const;
  void stage(const Dim& thread, int threads, const std::vector<kernel::Expr>& fetched) const;
  /// Rounds two F32 vectors, and stores them as vector `octet` of a line.
  void store(const Dim& line, const Dim& octet, const kernel::Expr& first,
             const kernel::Expr& second) const;

  /// The subgroup's matrix that starts at these coordinates.
  kernel::Expr load(kernel::Form form, const Dim& across, const Dim& depth) const;

 private:
  int vectors() const { return shape_.lines() * shape_.line_vectors(); }
  /// The line that the threads which share out vectors take in their turn number `turn`.
  Dim line_at(const Dim& turn) const;
  Dim slot(const Dim& line, const Dim& octet) const {
    return base_ + line * shape_.pitch() + octet;
  }

  kernel::Builder& builder_;
  HalfTileShape shape_;
  kernel::MemoryRef memory_;
  Dim base_;
};

/// Variables that carry what was fetched into the next step of a loop. A compiler cannot then delay
/// the loads until their use.
class Prefetch {
 public:
  Prefetch(kernel::Builder& builder, const std::vector<kernel::Expr>& first);

  std::vector<kernel::Expr> get() const;
  void set(const std::vector<kernel::Expr>& fetched) const;

 private:
  kernel::Builder& builder_;
  std::vector<kernel::MemoryRef> variables_;
};

/// A subgroup's part of a product: a grid of accumulator matrices, in variables.
class MatrixSums {
 public:
  /// The sizes count elements.
  MatrixSums(kernel::Builder& builder, int rows, int columns);

  /// Gives the operand's matrix at an offset across, and one along the depth.
  using Operand = std::function<kernel::Expr(int across, int depth)>;
  void multiply_add(const Operand& left, const Operand& right, int depth) const;
  /// Multiplies each matrix by `factors`, element for element.
  void scale(const kernel::Expr& factors) const;

  /// A strip is one row of matrices. In shared memory, its rows of F32 vectors lie `pitch` apart.
  int strips() const { return strips_; }
  void store_strip(int strip, kernel::MemoryRef memory, const Dim& base, int pitch,
                   int first_column, int columns) const;

 private:
  kernel::Builder& builder_;
  MatrixShape unit_;
  int strips_;
  int columns_;  // Of matrices.
  std::vector<kernel::MemoryRef> variables_;
};

}  // namespace weft::codegen
