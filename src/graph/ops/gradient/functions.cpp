// The derivatives of the functions that graph/ops/functions.h marks.
#include "graph/ops/functions.h"

#include "base/error.h"
#include "graph/ops/gradient/rules.h"

namespace weft::ops::gradient {
namespace {

/// `1 - x * x`, which keeps its precision near one.
Value one_minus_square(const Value& x) { return mul(sub(1, x), add(1, x)); }

Value slope_of_mish(const Value& x) {
  const Value gate = unary(Op::Tanh, softplus(x));
  return add(gate, mul(x, mul(one_minus_square(gate), sigmoid(x))));
}

Value slope_of_gelu(const Value& x) {
  const Value bell = mul(exp(mul(mul(x, x), -0.5)), kGeluScale);
  return mul(add(add(gelu_gate(x), 1), mul(x, bell)), 0.5);
}

Value slope_of_gelu_tanh(const Value& x) {
  const Value gate = gelu_tanh_gate(x);
  const Value bend = sub(1, mul(gate, gate));
  // Where the gate is saturated, the cube of x may overflow.
  const Value t = where(equal(bend, 0), 0, x);
  const Value rise = mul(t, add(mul(mul(t, t), 3 * kGeluScale * kGeluCubic), kGeluScale));
  return mul(add(add(gate, 1), mul(bend, rise)), 0.5);
}

Value slope_of_asinh(const Value& x) {
  // Beyond one, the root is taken of the square's reciprocal, which cannot overflow.
  const Value size = unary(Op::Abs, x);
  const Value is_large = less(1, size);
  const Value scale = div(1, where(is_large, size, 1));
  const Value t = where(is_large, scale, x);
  return div(scale, sqrt(add(mul(t, t), 1)));
}

Value slope_of_function(Function function, const Value& x) {
  switch (function) {
    case Function::Identity: return ir::full_like(x, 1);
    case Function::ExpMinusOne: return exp(x);
    case Function::LogOfOnePlus: return div(1, add(x, 1));
    case Function::Asin: return div(1, sqrt(one_minus_square(x)));
    case Function::Acos: return div(-1, sqrt(one_minus_square(x)));
    case Function::Atan: return div(1, add(mul(x, x), 1));
    case Function::Sinh: return cosh(x);
    case Function::Cosh: return sinh(x);
    case Function::Asinh: return slope_of_asinh(x);
    case Function::Acosh: return div(1, mul(sqrt(sub(x, 1)), sqrt(add(x, 1))));
    case Function::Atanh: return div(1, one_minus_square(x));
    case Function::Softplus: return sigmoid(x);
    case Function::Silu: return mul(sigmoid(x), add(mul(x, sub(1, sigmoid(x))), 1));
    case Function::Mish: return slope_of_mish(x);
    case Function::Gelu: return slope_of_gelu(x);
    case Function::GeluTanh: return slope_of_gelu_tanh(x);
    case Function::None: break;
  }
  internal_error("not a marked function");
}

}  // namespace

InputGrads function_vjp(const Value& y, const Value& g) {
  const Value& x = argument_of(y);
  return {{x, times(g, slope_of_function(function_of(y), x))}};
}

}  // namespace weft::ops::gradient
