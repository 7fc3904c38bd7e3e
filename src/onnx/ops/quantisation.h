// What ONNX's quantised ops share with ONNX Runtime's.
#pragma once

#include "onnx/ops/common.h"

namespace weft::onnx {

/// Rounds the float `steps`, adds the zero point `zero`, and saturates to the type of `zero`.
Value quantised(const Value& steps, const Value& zero);

/// A parameter that may be a list along `axis` of `x`; negative axes count from the end.
Value listed_along(Call& call, int input, const Value& x, int axis);
/// A quantised operand minus its zero point. `levels` and `zero` are positions among the inputs.
Value minus_zero_point(Call& call, int levels, int zero, int axis);
/// Repeats each element of `parameter` for a block along `axis`, to the shape of `x`.
Value for_each_in_block(const Value& parameter, const Value& x, int axis, int64_t block);

/// The first input as uint8 levels, their scale and their zero point.
Values quantise_dynamically(Call& call);

}  // namespace weft::onnx
