#pragma once

#include "compiler/codegen/templates.h"

namespace weft::codegen {

/// What every tiled product starts from: a workgroup for each tile of the result, and that tile's
/// operands and results in its own coordinates.
class ProductFrame {
 public:
  static constexpr size_t kLeft = 0;
  static constexpr size_t kRight = 1;

  ProductFrame(const Context& context, int rows, int columns, int threads);

  const Dim& thread() const { return thread_; }
  const Dim& depth() const { return product_.input()->dim(-1); }
  bool is_along_depth(size_t side) const;

  /// An operand at a row or column of the tile. It is zero beyond the inner axis.
  kernel::Expr read(size_t side, const Dim& across, const Dim& depth) const;
  /// Hands a vector of the tile's results to the writer.
  void prepare(const Dim& row, const Dim& column_quad, const kernel::Expr& sums) const;

 private:
  const Context& context_;
  const ir::Node& product_;
  Dims batch_;
  std::array<Dim, 2> origin_;  // The tile's first row and column.
  Dim thread_;
};

}  // namespace weft::codegen
