// A MatMul of int8 matrices that are packed four to a word along the inner axis.
#pragma once

#include "graph/ops/ops.h"

namespace weft::ops {

/// The property of such a MatMul. Its operands are int32 words, [batch..., M, K / 4] and
/// [batch..., K / 4, N], and its result is int32.
enum class MatMulOperands : uint8_t { Elements, Bytes };
inline std::string describe(MatMulOperands /*operands*/) { return "bytes"; }

inline bool multiplies_bytes(const ir::Node& matmul) {
  return matmul.property<MatMulOperands>() == MatMulOperands::Bytes;
}

/// An int32 MatMul of quantised operands, as one of bytes and the terms for their zero points. Each
/// row of the left operand and each column of the right one must provably span at most 256 values;
/// otherwise this gives null.
Value as_byte_matmul(const ir::Node& matmul);

/// The same product as a MatMul of bytes, on their elements.
Value decompose_byte_matmul(const ir::Node& matmul);

}  // namespace weft::ops
