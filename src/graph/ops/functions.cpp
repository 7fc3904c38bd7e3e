#include "graph/ops/functions.h"

namespace weft::ops {
namespace {

using std::numbers::ln2;
using std::numbers::pi;
using std::numbers::sqrt2;

Value with_sign_of(const Value& x, const Value& magnitude) {
  return where(less(x, 0), unary(Op::Neg, magnitude), magnitude);
}

/// Unlike Abs, it keeps the sign of a zero, which an odd function must pass on.
Value magnitude_of(const Value& x) { return with_sign_of(x, x); }

/// Beyond this, `sqrt(x * x + 1)` and `sqrt(x * x - 1)` are x, whose square may overflow.
constexpr double kLarge = 1e8;

/// `1 - t / (1 + step) + t^2 / (1 + 2 * step) - ...`, to the given number of terms.
Value alternating_series(const Value& t, int step, int terms) {
  const auto coefficient = [&](int power) { return 1.0 / (1 + power * step); };
  Value sum = ir::full_like(t, coefficient(terms - 1));
  for (int power = terms - 2; power >= 0; --power) sum = sub(coefficient(power), mul(t, sum));
  return sum;
}

}  // namespace

Value as_function(Function function, const Value& x, const Value& result) {
  return ir::Node::make(Op::Select, x->dtype(), x->shape(),
                        {ir::full(x->shape(), Scalar(true)), result, x},
                        {.property = ir::Property::of(function)});
}

Function function_of(const Value& y) { return y->property<Function>(); }

Value exp_minus_one(const Value& x) {
  return as_function(Function::ExpMinusOne, x, mul(unary(Op::Tanh, mul(x, 0.5)), add(exp(x), 1)));
}

Value log_of_one_plus(const Value& x) {
  // The Taylor series takes over where adding one would round most of x away.
  const Value series = mul(x, alternating_series(x, 1, x->dtype() == DType::F64 ? 10 : 4));
  return as_function(Function::LogOfOnePlus, x,
                     where(less(unary(Op::Abs, x), 0.03), series, unary(Op::Log, add(x, 1))));
}

Value atan(const Value& x) {
  // Measured from the nearest multiple of pi/4, the angle is small enough for Taylor's series.
  const Value a = magnitude_of(x);
  const Value past_first = less(sqrt2 - 1, a);
  const Value past_second = less(sqrt2 + 1, a);
  const Value t = div(where(past_second, -1, where(past_first, sub(a, 1), a)),
                      where(past_second, a, where(past_first, add(a, 1), 1)));
  const Value base = where(past_second, pi / 2, where(past_first, pi / 4, ir::full_like(x, 0)));
  const Value series = alternating_series(mul(t, t), 2, x->dtype() == DType::F64 ? 19 : 9);
  return as_function(Function::Atan, x, with_sign_of(x, add(base, mul(t, series))));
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
  // 0/0 and inf/inf are NaN, so use another point in the same direction.
  const Value far = both_are(Scalar::highest(y->dtype()));
  const Value origin = both_are(0);
  const Value up = where(far, direction(y), where(origin, detach(y), y));
  const Value right = where(ops::apply(Op::Or, {far, origin}), direction(x), x);
  const Value steep = less(width, height);
  const Value angle = atan(div(where(steep, right, up), where(steep, up, right)));
  const Value half_turn = mul(direction(y), pi);
  return where(steep, sub(mul(half_turn, 0.5), angle),
               where(less(right, 0), add(angle, half_turn), angle));
}

Value asin(const Value& x) {
  return as_function(Function::Asin, x, atan(div(x, sqrt(mul(sub(1, x), add(1, x))))));
}

Value acos(const Value& x) {
  return as_function(Function::Acos, x, mul(atan(sqrt(div(sub(1, x), add(1, x)))), 2));
}

Value tan(const Value& x) { return div(unary(Op::Sin, x), unary(Op::Cos, x)); }

Value cosh(const Value& x) {
  // Halving inside the exponent keeps the results just below the largest float finite.
  return as_function(Function::Cosh, x, add(exp(sub(x, ln2)), exp(sub(-ln2, x))));
}

Value sinh(const Value& x) {
  return as_function(Function::Sinh, x, mul(unary(Op::Tanh, x), cosh(x)));
}

Value asinh(const Value& x) {
  const Value a = magnitude_of(x);
  const Value square = mul(a, a);
  const Value near = log_of_one_plus(add(a, div(square, add(sqrt(add(square, 1)), 1))));
  const Value magnitude = where(less(kLarge, a), add(unary(Op::Log, a), ln2), near);
  return as_function(Function::Asinh, x, with_sign_of(x, magnitude));
}

Value acosh(const Value& x) {
  const Value t = sub(x, 1);
  const Value near = log_of_one_plus(add(t, mul(sqrt(t), sqrt(add(t, 2)))));
  return as_function(Function::Acosh, x, where(less(kLarge, x), add(unary(Op::Log, x), ln2), near));
}

Value atanh(const Value& x) {
  return as_function(Function::Atanh, x,
                     mul(sub(log_of_one_plus(x), log_of_one_plus(unary(Op::Neg, x))), 0.5));
}

// Zeros and NaN pass through, with no gradient.
Value sign(const Value& x) { return where(less(0, x), 1, where(less(x, 0), -1, detach(x))); }

Value softplus(const Value& x) {
  const Value bend = log_of_one_plus(exp(unary(Op::Neg, unary(Op::Abs, x))));
  return as_function(Function::Softplus, x, add(where(less(x, 0), 0, x), bend));
}

Value silu(const Value& x) { return as_function(Function::Silu, x, mul(x, sigmoid(x))); }

Value mish(const Value& x) {
  return as_function(Function::Mish, x, mul(x, unary(Op::Tanh, softplus(x))));
}

Value with_zeros_as(const Value& x, const Operand& zero) {
  return as_function(Function::Identity, x, where(equal(x, 0), zero, x));
}

Value gelu_gate(const Value& x) { return unary(Op::Erf, mul(x, 1 / sqrt2)); }

Value gelu_tanh_gate(const Value& x) {
  return unary(Op::Tanh, mul(add(x, mul(mul(mul(x, x), x), kGeluCubic)), kGeluScale));
}

Value log_sum_exp(const Value& x, const std::vector<int>& axes) {
  const Value peak = detach(ir::reduce(Op::Max, x, axes));
  const Value shift = where(less(unary(Op::Abs, peak), Scalar::highest(x->dtype())), peak, 0);
  return add(unary(Op::Log, ir::reduce(Op::Add, exp(sub(x, shift)), axes)), shift);
}

Value rms_normalise(const Value& x, const std::vector<int>& axes, double epsilon) {
  return div(x, sqrt(add(mean(mul(x, x), axes, true), epsilon)));
}

}  // namespace weft::ops
