// A MatMul whose right operand is stored in the order in which a kernel loads it.
#pragma once

#include "graph/ops/ops.h"

namespace weft::ops {

/// The property of such a MatMul. A [K, N] matrix is padded with zeros and cut into blocks. It is
/// then stored as [K / depth, N / columns * the size of a block].
struct BlockOrder {
  int depth = 0;  // Of a block. Both sizes are powers of two.
  int columns = 0;
  /// Bit i of an element's position in a stored block is bit `bits[i]` of its row-major position.
  std::vector<int> bits;

  explicit operator bool() const { return depth > 0; }
  bool operator==(const BlockOrder&) const = default;
};
inline std::string describe(const BlockOrder& /*packing*/) { return "packed"; }

Value pack_matrix(const Value& matrix, const BlockOrder& packing);

/// `left` times the matrix of `columns` columns that `packed` holds. Their batch axes are equal.
Value packed_matmul(const Value& left, const Value& packed, const Dim& columns,
                    const BlockOrder& packing);

/// The right operand of a packed MatMul, as an ordinary matrix.
Value unpacked_operand(const ir::Node& product);

}  // namespace weft::ops
