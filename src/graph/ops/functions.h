// Mathematical functions built from primitive ops. They compute in their operand's type and to its
// precision, so widen a 16-bit float first.
#pragma once

#include <numbers>

#include "graph/ops/ops.h"

namespace weft::ops {

/// The functions with a closed-form derivative in graph/ops/gradient/functions.cpp. The chain rule
/// through their ops would give zero times infinity wherever an op overflows or has a pole.
enum class Function : uint8_t {
  None,
  Identity,
  ExpMinusOne,
  LogOfOnePlus,
  Asin,
  Acos,
  Atan,
  Sinh,
  Cosh,
  Asinh,
  Acosh,
  Atanh,
  Softplus,
  Silu,
  Mish,
  Gelu,
  GeluTanh,
};

inline std::string describe(Function function) {
  return "function " + std::to_string(static_cast<int>(function));
}

/// `result`, marked as `function` of `x`. The mark is a Select that always takes `result` over `x`,
/// so it evaluates like any other node, and the simplifier drops it.
Value as_function(Function function, const Value& x, const Value& result);
Function function_of(const Value& y);
/// The `x` of a marked value.
inline const Value& argument_of(const Value& y) { return y->input(2); }

/// expm1 and log1p, which stay accurate near zero.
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
Value silu(const Value& x);
Value mish(const Value& x);
/// `x` with `zero`, which is +0 or -0, in place of each zero.
Value with_zeros_as(const Value& x, const Operand& zero);

/// GELU is `x / 2 * (1 + gate)`.
Value gelu_gate(const Value& x);
/// GELU's approximate gate is `tanh(kGeluScale * (x + kGeluCubic * x^3))`.
constexpr double kGeluScale = std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
constexpr double kGeluCubic = 0.044715;
Value gelu_tanh_gate(const Value& x);

/// Keeps the axes that it reduces.
Value log_sum_exp(const Value& x, const std::vector<int>& axes);
Value rms_normalise(const Value& x, const std::vector<int>& axes, double epsilon);

}  // namespace weft::ops
