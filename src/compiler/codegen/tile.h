// GEMM operand tiles in shared memory, and the register-tiled product of two of them.
#pragma once

#include <functional>

#include "compiler/codegen/common.h"
#include "compiler/select/tilings.h"

namespace weft::codegen {

using selection::TileShape;

/// A 4 x 4 block of a tile, loaded as it is needed.
class Fragment {
 public:
  Fragment(std::function<Expr(int)> load, bool along_depth)
      : load_(std::move(load)), along_depth_(along_depth) {}

  /// The four elements across the width at one step of the depth.
  Expr step(int depth);

 private:
  Expr vector(int index);

  std::function<Expr(int)> load_;
  bool along_depth_;
  std::array<Expr, kLanes> vectors_;
};

class Tile {
 public:
  /// Loads a vector of the operand. The coordinates are within the tile, and one has lanes.
  using Source = std::function<Expr(const Dim& across, const Dim& depth)>;

  /// The tile starts at vector `base` of `memory`, and `threads` threads fill it together.
  Tile(Builder& builder, TileShape shape, MemoryRef memory, Dim base, Dim thread, int threads);

  /// Reads this thread's share into registers. Doing so well ahead of `stage` hides the latency.
  std::vector<Expr> fetch(const Source& source) const;
  void stage(const std::vector<Expr>& fetched) const;
  /// Stores one vector of a tile that is kept along its depth.
  void store(const Dim& across, const Dim& depth_quad, const Expr& vector) const;

  Fragment fragment(const Dim& across_quad, const Dim& depth_quad) const;

 private:
  /// What one thread moves at a time: a vector, or four if it transposes.
  struct Unit {
    Dim across;
    Dim depth;
    Expr exists;
  };

  bool transposes() const { return shape_.read_along_depth != shape_.kept_along_depth; }
  std::vector<Unit> units() const;
  Dim slot(const Dim& across, const Dim& depth) const;

  Builder& builder_;
  TileShape shape_;
  MemoryRef memory_;
  Dim base_;
  Dim thread_;
  int threads_;
};

/// Variables that a loop carries, loaded and assigned together.
class Variables {
 public:
  Variables(Builder& builder, const std::vector<Expr>& initial);

  MemoryRef operator[](size_t i) const { return variables_[i]; }
  std::vector<Expr> get() const;
  void set(const std::vector<Expr>& values) const;

 private:
  Builder& builder_;
  std::vector<MemoryRef> variables_;
};

/// A thread's part of a product: rows of vectors, in variables. If the sums are I32, each element
/// of an operand is a word of four int8 along the depth.
class Accumulators {
 public:
  Accumulators(Builder& builder, int row_quads, int column_quads, Base base = Base::F32);

  int rows() const { return rows_; }
  int columns() const { return columns_; }
  Expr get(int row, int column) const;
  void set(int row, int column, const Expr& value) const;

  /// Loads the fragment of an operand for one of this thread's quads and one quad of the depth.
  using Operand = std::function<Fragment(int quad, int depth_quad)>;
  void multiply_add(const Operand& left, const Operand& right, int depth_quads) const;

 private:
  Builder& builder_;
  int rows_;
  int columns_;
  Variables variables_;
};

/// A thread's row and column in a grid of threads. Neighbours go down before across, because shared
/// memory serves a vector load faster when pairs of threads want the same address.
std::pair<Dim, Dim> thread_position(const Dim& thread, int rows, int columns);

}  // namespace weft::codegen
