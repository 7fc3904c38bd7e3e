// Gradients of elementwise ops.
#include <algorithm>
#include <numbers>

#include "graph/ops/functions.h"
#include "graph/ops/gradient/rules.h"

namespace weft::ops::gradient {
namespace {

/// The constant that `x` repeats or converts, or else zero.
double number_in(const Value& x) { return strip_broadcasts(x)->constant().value_or(0).as_double(); }

/// The lowest power in `x`, if it is made of sums, means and products of powers, and else zero.
double lowest_power(const Value& x, int steps_left = 12) {
  if (steps_left == 0) return 0;
  const auto of = [&](size_t input) { return lowest_power(x->input(input), steps_left - 1); };
  const auto is_number = [&](size_t input) { return number_in(x->input(input)) != 0; };
  switch (x->op()) {
    case Op::Pow: return number_in(x->input(1));
    case Op::Div: return is_number(1) ? of(0) : 0;
    case Op::Mul:
      if (x->input(0) == x->input(1)) return 2;
      if (is_number(0) || is_number(1)) return std::max(of(0), of(1));
      [[fallthrough]];
    case Op::Add: return std::min(of(0), of(1));
    case Op::Reduce: return x->attributes().combiner == Op::Add ? of(0) : 0;
    default: return x->op() == Op::Cast || ir::is_view(x->op()) ? of(0) : 0;
  }
}

/// `sum`, adjusted for the derivative of `pow(sum, root)`. A root of a sum of powers is a norm,
/// however it is written. A norm has a kink at zero and no pole, so its gradient there is zero,
/// like that of Abs. Infinity replaces the zero, since a root is flat at infinity.
Value under_root(const Value& sum, double root) {
  constexpr double kRoundedOne = 0.99;  // A third is not exact, least of all in 16 bits.
  const bool is_norm = root > 0 && root < 1 && lowest_power(sum) * root > kRoundedOne;
  return is_norm ? where(equal(sum, 0), Scalar::highest(sum->dtype()), sum) : sum;
}

/// The derivative of `y = op(x)`, or null unless the op is smooth and unary.
Value slope_of(const Value& y, const Value& x) {
  switch (y->op()) {
    case Op::Neg: return ir::full_like(x, -1);
    case Op::Abs: return sub(ir::cast(less(0, x), x->dtype()), ir::cast(less(x, 0), x->dtype()));
    case Op::Exp: return y;
    case Op::Log: return div(1, x);
    case Op::Sqrt: return div(0.5, sqrt(under_root(x, 0.5)));
    case Op::Sin: return unary(Op::Cos, x);
    case Op::Cos: return negate(unary(Op::Sin, x));
    case Op::Tanh: return sub(1, mul(y, y));
    case Op::Erf: return mul(exp(negate(mul(x, x))), 2 * std::numbers::inv_sqrtpi);
    default: return nullptr;
  }
}

/// The `z` of `1 + exp(z)`, or null.
Value logistic_exponent(const Value& x) {
  for (size_t side = 0; side < 2 && x->op() == Op::Add; ++side) {
    if (x->input(side)->op() == Op::Exp && x->input(1 - side) == ir::full_like(x, 1)) {
      return x->input(side)->input();
    }
  }
  return nullptr;
}

InputGrads div_vjp(const Value& y, const Value& g) {
  const Value& divisor = y->input(1);
  const Value grad = div(g, divisor);
  // By the chain rule, a sigmoid's slope would be zero times infinity wherever exp overflows.
  if (const Value z = logistic_exponent(divisor)) {
    return {{y->input(0), grad}, {z, mul(mul(g, y), sub(div(1, divisor), 1))}};
  }
  return {{y->input(0), grad}, {divisor, negate(mul(grad, y))}};
}

/// Where the base is zero the exponent gets no gradient, and the reverse.
InputGrads pow_vjp(const Value& y, const Value& g) {
  const Value& base = y->input(0);
  const Value& exponent = y->input(1);
  const Value flat = ops::apply(Op::And, {equal(exponent, 0), equal(base, 0)});
  const Value seen = under_root(base, number_in(exponent));
  const Value lower = ops::apply(Op::Pow, {where(flat, 1, seen), sub(exponent, 1)});
  return {{base, mul(g, mul(exponent, lower))},
          {exponent, mul(g, mul(y, unary(Op::Log, where(equal(base, 0), 1, base))))}};
}

}  // namespace

InputGrads smooth_vjp(const Value& y, const Value& g) {
  if (function_of(y) != Function::None) return function_vjp(y, g);
  const Value& a = y->input();
  const Value& b = y->inputs().back();
  if (const Value slope = slope_of(y, a)) return {{a, mul(g, slope)}};
  switch (y->op()) {
    case Op::Add: return {{a, g}, {b, g}};
    case Op::Sub: return {{a, g}, {b, negate(g)}};
    case Op::Mul: return {{a, times(g, b)}, {b, times(g, a)}};
    case Op::Div: return div_vjp(y, g);
    case Op::Rem: return {{a, g}, {b, negate(mul(g, unary(Op::Round, div(sub(a, y), b))))}};
    case Op::Pow: return pow_vjp(y, g);
    default: return {};
  }
}

/// By default, equal operands get half each. That gives a smooth function the right gradient at
/// zero even if it is written with kinks, as `max(x, 0) + log(1 + exp(-|x|))` is.
InputGrads extremum_vjp(const Value& y, const Value& g) {
  const Value& a = y->input(0);
  const Value& b = y->input(1);
  const auto loses = [&](Op order, const Value& x, const Value& other) {
    return y->op() == Op::Max ? ops::apply(order, {x, other}) : ops::apply(order, {other, x});
  };
  if (const auto tie = y->property<Tie>(); tie != Tie::Both) {
    // ReLU tests its result, so that its input need not be saved.
    const Value to_second = tie == Tie::First ? loses(Op::Less, a, b) : loses(Op::LessEqual, y, b);
    return {{a, where(to_second, 0, g)}, {b, where(to_second, g, 0)}};
  }
  const Value shared = where(equal(a, b), mul(g, 0.5), g);
  return {{a, where(loses(Op::Less, a, b), 0, shared)},
          {b, where(loses(Op::Less, b, a), 0, shared)}};
}

}  // namespace weft::ops::gradient
