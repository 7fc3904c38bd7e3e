#include "graph/ops/packed_matmul.h"

#include <algorithm>
#include <bit>

#include "base/sort.h"
#include "graph/ops/rearrange.h"

namespace weft::ops {
namespace {

/// Packing as a transpose: the padded matrix is reshaped to `split`, and permuted by `order`.
struct BlockAxes {
  Dims split;
  std::vector<int> order;
};

BlockAxes block_axes(const Dims& batch, const Dim& depth, const Dim& columns,
                     const BlockOrder& packing) {
  struct Axis {
    Dim extent;
    int rank;  // Falls from the outermost axis of the matrix to the innermost.
  };
  // Bits that stay neighbours are one axis. The columns' blocks rank between K's bits and N's.
  const int column_bits = std::countr_zero(static_cast<unsigned>(packing.columns));
  std::vector<Axis> stored{{ceil_div(depth, packing.depth), INT_MAX},
                           {ceil_div(columns, packing.columns), 2 * column_bits - 1}};
  for (auto bit = packing.bits.rbegin(); bit != packing.bits.rend(); ++bit) {
    if (stored.back().rank == 2 * (*bit + 1) && *bit + 1 != column_bits) {
      stored.back() = {stored.back().extent * 2, 2 * *bit};
    } else {
      stored.push_back({2, 2 * *bit});
    }
  }
  std::vector<int> places = axis_range(0, static_cast<int>(stored.size()));
  sort_by(places, std::greater{}, [&](int axis) { return stored[axis].rank; });
  BlockAxes axes{batch, axis_range(0, static_cast<int>(batch.size()))};
  for (const int axis : places) axes.split.push_back(stored[axis].extent);
  for (const int axis : inverse_permutation(places)) {
    axes.order.push_back(axis + static_cast<int>(batch.size()));
  }
  return axes;
}

Dim whole_blocks(const Dim& extent, int block) { return ceil_div(extent, block) * block; }

}  // namespace

Value pack_matrix(const Value& matrix, const BlockOrder& packing) {
  const Dims batch = extents(matrix, 0, matrix->rank() - 2);
  const auto [split, order] = block_axes(batch, matrix->dim(-2), matrix->dim(-1), packing);
  const Dim depth = whole_blocks(matrix->dim(-2), packing.depth);
  const Dim columns = whole_blocks(matrix->dim(-1), packing.columns);
  const Scalar zero = Scalar(0).to(matrix->dtype());
  const Value padded = pad_to(pad_to(matrix, -2, depth, zero), -1, columns, zero);
  return ir::materialise(
      ir::reshape(ir::permute(ir::reshape(padded, split), order),
                  with_matrix(batch, depth / packing.depth, columns * packing.depth)));
}

Value packed_matmul(const Value& left, const Value& packed, const Dim& columns,
                    const BlockOrder& packing) {
  return ir::Node::make(Op::MatMul, left->dtype(),
                        joined(extents(left, 0, left->rank() - 1), {columns}), {left, packed},
                        {.property = ir::Property::of(packing)});
}

Value unpacked_operand(const ir::Node& product) {
  const auto& packing = product.property<BlockOrder>();
  const Value& packed = product.input(1);
  const Dims batch = extents(packed, 0, packed->rank() - 2);
  const Dim depth = packed->dim(-2) * packing.depth;
  const Dim columns = packed->dim(-1) / packing.depth;
  const auto [split, order] = block_axes(batch, depth, columns, packing);
  const Value padded =
      ir::reshape(ir::permute(ir::reshape(packed, pick(split, order)), inverse_permutation(order)),
                  with_matrix(batch, depth, columns));
  return narrow(narrow(padded, -2, 0, product.input()->dim(-1)), -1, 0, product.dim(-1));
}

}  // namespace weft::ops
