// A log-softmax that stays accurate for results near zero, as ONNX requires.
#pragma once

#include "onnx/ops/common.h"

namespace weft::onnx {

/// Costs one more sum than `ops::log_softmax`.
Value precise_log_softmax(const Value& x, const std::vector<int>& axes);

/// The logarithm of `x`, with the same accuracy if `x` is the denominator of a decomposed softmax.
Value precise_log(const Value& x);

}  // namespace weft::onnx
