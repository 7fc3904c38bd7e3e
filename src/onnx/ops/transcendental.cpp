// The circular and hyperbolic functions that are no primitives, to float32's precision.
#include <numbers>

#include "onnx/ops/common.h"

namespace weft::onnx {
namespace {

using std::numbers::ln2;
using std::numbers::pi;
using std::numbers::sqrt2;

Value with_sign_of(const Value& x, const Value& magnitude) {
  return where(ops::less(x, 0), unary(Op::Neg, magnitude), magnitude);
}

Value arctangent(const Value& x) {
  // Measured from the nearest multiple of pi/4, the angle is small enough for Taylor's series.
  const Value a = unary(Op::Abs, x);
  const Value past_first = ops::less(sqrt2 - 1, a);
  const Value past_second = ops::less(sqrt2 + 1, a);
  const Value t = where(past_second, div(-1, a), where(past_first, div(sub(a, 1), add(a, 1)), a));
  const Value base = where(past_second, pi / 2, where(past_first, pi / 4, ir::full_like(x, 0)));
  constexpr int kLastPower = 17;
  const Value square = mul(t, t);
  Value series = ir::full_like(x, 1.0 / kLastPower);
  for (int power = kLastPower - 2; power > 0; power -= 2) {
    series = sub(1.0 / power, mul(square, series));
  }
  return with_sign_of(x, add(base, mul(t, series)));
}

Value arcsine(const Value& x) { return arctangent(div(x, ops::sqrt(mul(sub(1, x), add(1, x))))); }
Value arccosine(const Value& x) { return mul(arctangent(ops::sqrt(div(sub(1, x), add(1, x)))), 2); }
Value tangent(const Value& x) { return div(unary(Op::Sin, x), unary(Op::Cos, x)); }

// Halving inside the exponent keeps the results just below the largest float finite.
Value cosh_of(const Value& x) { return add(ops::exp(sub(x, ln2)), ops::exp(sub(-ln2, x))); }
Value sinh_of(const Value& x) { return mul(unary(Op::Tanh, x), cosh_of(x)); }

/// Beyond this, `sqrt(x * x + 1)` and `sqrt(x * x - 1)` are x, whose square may overflow.
constexpr double kLarge = 1e8;

Value asinh_of(const Value& x) {
  const Value a = unary(Op::Abs, x);
  const Value square = mul(a, a);
  const Value near = log_of_one_plus(add(a, div(square, add(ops::sqrt(add(square, 1)), 1))));
  return with_sign_of(x, where(ops::less(kLarge, a), add(unary(Op::Log, a), ln2), near));
}

Value acosh_of(const Value& x) {
  const Value t = sub(x, 1);
  const Value near = log_of_one_plus(add(t, mul(ops::sqrt(t), ops::sqrt(add(x, 1)))));
  return where(ops::less(kLarge, x), add(unary(Op::Log, x), ln2), near);
}

Value atanh_of(const Value& x) {
  return mul(sub(log_of_one_plus(x), log_of_one_plus(unary(Op::Neg, x))), 0.5);
}

template <Value (*kFunction)(const Value&)>
Value rounded_once(Call& call) {
  return ops::in_float32(call[0], kFunction);
}

}  // namespace

OpTable transcendental_ops() {
  return {
      {"Acos", rounded_once<arccosine>},  {"Acosh", rounded_once<acosh_of>},
      {"Asin", rounded_once<arcsine>},    {"Asinh", rounded_once<asinh_of>},
      {"Atan", rounded_once<arctangent>}, {"Atanh", rounded_once<atanh_of>},
      {"Cosh", rounded_once<cosh_of>},    {"Sinh", rounded_once<sinh_of>},
      {"Tan", rounded_once<tangent>},
  };
}

}  // namespace weft::onnx
