// Integers whose width is no whole number of bytes.
#pragma once

#include "onnx/ops/common.h"

namespace weft::onnx {

/// Reads the last axis of `fields`, each `from_bits` wide, as one stream with the low bits first,
/// and cuts `count` fields of `to_bits` from it. Zeros follow the stream. The result is unsigned.
Value regroup_bits(const Value& fields, int from_bits, int to_bits, const Dim& count);

/// `meaning(code)` as float32, for `codes` from zero up to `count`.
Value decode_by_table(Call& call, const Value& codes, int count,
                      const std::function<double(int)>& meaning);

}  // namespace weft::onnx
