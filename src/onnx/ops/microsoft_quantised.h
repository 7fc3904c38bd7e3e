// ONNX Runtime's weights of a few bits, packed into bytes and scaled in blocks.
#pragma once

#include "onnx/ops/common.h"

namespace weft::onnx {

struct Packing {
  /// Throws unless `bits` is 2, 4 or 8.
  Packing(int64_t bits_each, int64_t weights_in_block);

  int64_t per_byte() const { return 8 / bits; }

  int64_t bits;
  int64_t block_size;
};

/// The first `count` numbers in the bytes along the last axis, low bits first.
Value unpacked(const Value& bytes, const Packing& packing, const Dim& count);

/// Rows of `count` weights, in the type of the scales. Scales and zero points may come in any
/// shape with the right number of elements; zero points are packed, floats or null. `block_of`
/// lists the block of each weight in a row, or is null if the blocks are consecutive.
Value dequantised_rows(const Value& bytes, const Value& scales, const Value& zero_points,
                       const Packing& packing, const Dim& count, const Value& block_of = nullptr);

}  // namespace weft::onnx
