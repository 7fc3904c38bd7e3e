// Log-probabilities near zero, whose digits ONNX requires to be kept.
#pragma once

#include "onnx/ops/common.h"

namespace weft::onnx {

/// It takes one more sum than `ops::log_softmax`.
Value precise_log_softmax(const Value& x, const std::vector<int>& axes);

/// The logarithm of `x`, as precise as that if `x` is the denominator of a spelled-out softmax.
Value precise_log(const Value& x);

}  // namespace weft::onnx
