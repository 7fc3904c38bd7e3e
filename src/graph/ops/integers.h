// Integer ops whose plain formula would overflow, or lose digits in a float, although the result
// fits. Results truncate towards zero.
#pragma once

#include "graph/ops/ops.h"

namespace weft::ops {

/// The mean and the norm keep the axes that they reduce. Axes are non-negative.
Value integer_mean(const Value& x, const std::vector<int>& axes);
/// The Euclidean norm. It is exact up to 2^53, and has float64's precision beyond.
Value integer_norm(const Value& x, const std::vector<int>& axes);

/// The exponent may have any type.
Value integer_power(const Value& base, const Value& exponent);

/// Equal, Less or LessEqual of operands of one type, or of an integer and a float, neither of which
/// is rounded to the other's type.
Value compare(Op op, const Value& a, const Value& b);

}  // namespace weft::ops
