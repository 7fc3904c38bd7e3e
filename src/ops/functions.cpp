// A branch that is not taken stays finite, or its zero gradient would come out as NaN.
#include "ops/functions.h"

#include <numbers>

namespace weft::ops {
namespace {

using std::numbers::ln2;
using std::numbers::pi;
using std::numbers::sqrt2;

Value with_sign_of(const Value& x, const Value& magnitude) {
  return where(less(x, 0), unary(Op::Neg, magnitude), magnitude);
}

/// Unlike Abs, it has a slope at zero, which the functions that are built on it need.
Value magnitude_of(const Value& x) { return with_sign_of(x, x); }

/// Beyond this, `sqrt(x * x + 1)` and `sqrt(x * x - 1)` are x, whose square may overflow.
constexpr double kLarge = 1e8;

}  // namespace

Value exp_minus_one(const Value& x) { return mul(unary(Op::Tanh, mul(x, 0.5)), add(exp(x), 1)); }

Value log_of_one_plus(const Value& x) {
  // The series stands in where adding one would round most of x away.
  const Value is_small = less(unary(Op::Abs, x), 0.03);
  const Value t = where(is_small, x, 0);
  const Value series = mul(t, add(mul(t, add(mul(t, sub(1.0 / 3, mul(t, 0.25))), -0.5)), 1));
  return where(is_small, series, unary(Op::Log, add(x, 1)));
}

Value atan(const Value& x) {
  // Measured from the nearest multiple of pi/4, the angle is small enough for Taylor's series.
  const Value a = magnitude_of(x);
  const Value past_first = less(sqrt2 - 1, a);
  const Value past_second = less(sqrt2 + 1, a);
  const Value t = div(where(past_second, -1, where(past_first, sub(a, 1), a)),
                      where(past_second, a, where(past_first, add(a, 1), 1)));
  const Value base = where(past_second, pi / 2, where(past_first, pi / 4, ir::full_like(x, 0)));
  constexpr int kLastPower = 17;
  const Value square = mul(t, t);
  Value series = ir::full_like(x, 1.0 / kLastPower);
  for (int power = kLastPower - 2; power > 0; power -= 2) {
    series = sub(1.0 / power, mul(square, series));
  }
  return with_sign_of(x, add(base, mul(t, series)));
}

Value atan2(const Value& y, const Value& x) {
  const auto direction = [](const Value& v) {  // The reciprocal shows the sign of a zero.
    return where(ops::apply(Op::Or, {less(v, 0), less(div(1, v), 0)}), -1, ir::full_like(v, 1));
  };
  const Value height = unary(Op::Abs, y);
  const Value width = unary(Op::Abs, x);
  const auto both_are = [&](const Scalar& size) {
    return ops::apply(Op::And, {equal(height, size), equal(width, size)});
  };
  // Zeros and infinities have no ratio, so a point in the same direction stands in.
  const Value far = both_are(Scalar::highest(y->dtype()));
  const Value up = where(far, direction(y), y);
  const Value right = where(ops::apply(Op::Or, {far, both_are(0)}), direction(x), x);
  const Value steep = less(width, height);
  const Value angle = atan(div(where(steep, right, up), where(steep, up, right)));
  const Value half_turn = mul(direction(y), pi);
  return where(steep, sub(mul(half_turn, 0.5), angle),
               where(less(right, 0), add(angle, half_turn), angle));
}

Value asin(const Value& x) { return atan(div(x, sqrt(mul(sub(1, x), add(1, x))))); }
Value acos(const Value& x) { return mul(atan(sqrt(div(sub(1, x), add(1, x)))), 2); }
Value tan(const Value& x) { return div(unary(Op::Sin, x), unary(Op::Cos, x)); }

// Halving inside the exponent keeps the results just below the largest float finite.
Value cosh(const Value& x) { return add(exp(sub(x, ln2)), exp(sub(-ln2, x))); }
Value sinh(const Value& x) { return mul(unary(Op::Tanh, x), cosh(x)); }

Value asinh(const Value& x) {
  const Value a = magnitude_of(x);
  const Value is_large = less(kLarge, a);
  const Value t = where(is_large, 0, a);
  const Value square = mul(t, t);
  const Value near = log_of_one_plus(add(t, div(square, add(sqrt(add(square, 1)), 1))));
  return with_sign_of(x, where(is_large, add(unary(Op::Log, maximum(a, 1)), ln2), near));
}

Value acosh(const Value& x) {
  const Value is_large = less(kLarge, x);
  const Value t = where(is_large, 1, sub(x, 1));
  const Value near = log_of_one_plus(add(t, mul(sqrt(t), sqrt(add(t, 2)))));
  return where(is_large, add(unary(Op::Log, x), ln2), near);
}

Value atanh(const Value& x) {
  return mul(sub(log_of_one_plus(x), log_of_one_plus(unary(Op::Neg, x))), 0.5);
}

// Zeros and NaN stay as they are, but have no slope.
Value sign(const Value& x) { return where(less(0, x), 1, where(less(x, 0), -1, detach(x))); }

Value softplus(const Value& x) {
  return add(where(less(x, 0), 0, x), log_of_one_plus(exp(unary(Op::Neg, magnitude_of(x)))));
}

Value log_sum_exp(const Value& x, const std::vector<int>& axes) {
  const Value peak = detach(ir::reduce(Op::Max, x, axes));
  const Value shift = where(less(unary(Op::Abs, peak), Scalar::highest(x->dtype())), peak, 0);
  return add(unary(Op::Log, ir::reduce(Op::Add, exp(sub(x, shift)), axes)), shift);
}

Value over_root_mean_square(const Value& x, const std::vector<int>& axes, double epsilon) {
  return div(x, sqrt(add(mean(mul(x, x), axes, true), epsilon)));
}

}  // namespace weft::ops
