// What the tiled GEMM kernels share: a workgroup for each tile of the result, which reads operands
// and writes results in the tile's own coordinates.
#pragma once

#include "compiler/codegen/templates.h"
#include "graph/ops/byte_matmul.h"

namespace weft::codegen {

class GemmWorkgroup {
 public:
  GemmWorkgroup(const Context& context, int rows, int columns, int threads);

  const Dim& thread() const { return thread_; }
  const Dims& batch() const { return batch_; }
  const Dim& origin(size_t side) const { return origin_.at(side); }
  const Dim& depth() const { return product_.input()->dim(-1); }
  /// If so, operands come as U32 words of four bytes, which K counts, and sums are I32.
  bool multiplies_bytes() const { return !kIsBrowser && ops::multiplies_bytes(product_); }
  Base base_of_sums() const { return multiplies_bytes() ? Base::I32 : Base::F32; }
  bool is_along_depth(size_t side) const;

  /// Reads an operand at a row or column of the tile. Returns zero beyond K.
  Expr read(size_t side, const Dim& across, const Dim& depth) const;
  /// Hands a vector of the tile's results to the writer.
  void prepare(const Dim& row, const Dim& column_quad, const Expr& sums) const;
  /// The epilogue of a tile whose K slices have left their sums in `shared`, one slice after
  /// another, in rows `pitch` vectors apart. All threads share it. It begins with a barrier.
  void write_sum_of_slices(MemoryRef shared, int slices, int pitch) const;
  void flush() const { context_.writer.flush(); }

 private:
  const Context& context_;
  const ir::Node& product_;
  Dims batch_;
  std::array<Dim, 2> origin_;  // The tile's first row and column.
  std::array<int, 2> extents_;
  int threads_;
  Dim thread_;
};

}  // namespace weft::codegen
