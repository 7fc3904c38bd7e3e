// Functions that are no primitives, to float32's precision. They compute in their operand's type,
// so widen a 16-bit one first.
#pragma once

#include "ops/ops.h"

namespace weft::ops {

/// These two stay accurate near zero.
Value exp_minus_one(const Value& x);
Value log_of_one_plus(const Value& x);

Value tan(const Value& x);
Value asin(const Value& x);
Value acos(const Value& x);
Value atan(const Value& x);
Value atan2(const Value& y, const Value& x);
Value sinh(const Value& x);
Value cosh(const Value& x);
Value asinh(const Value& x);
Value acosh(const Value& x);
Value atanh(const Value& x);

Value sign(const Value& x);
Value softplus(const Value& x);

/// Keeps the axes that it reduces.
Value log_sum_exp(const Value& x, const std::vector<int>& axes);
Value over_root_mean_square(const Value& x, const std::vector<int>& axes, double epsilon);

}  // namespace weft::ops
