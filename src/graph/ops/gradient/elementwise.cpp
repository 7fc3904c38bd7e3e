#include <algorithm>
#include <numbers>

#include "graph/ops/functions.h"
#include "graph/ops/gradient/rules.h"

namespace weft::ops::gradient {
namespace {

/// The constant that `x` repeats or converts, or else zero.
double number_in(const Value& x) { return bare(x)->constant().value_or(0).as_double(); }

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

/// `sum`, as the slope of its power `root` should see it. A root of a sum of powers is a norm,
/// however it is spelled. A norm has a kink at zero and no pole, so it gets no slope there, like
/// Abs. Infinity stands in for that zero, since a root is flat at infinity.
Value under_root(const Value& sum, double root) {
  constexpr double kRoundedOne = 0.99;  // A third is not exact, least of all in 16 bits.
  const bool is_norm = root > 0 && root < 1 && lowest_power(sum) * root > kRoundedOne;
  return is_norm ? where(equal(sum, 0), Scalar::highest(sum->dtype()), sum) : sum;
}

/// The slope of `y = op(x)`.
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
    default: return mul(exp(negate(mul(x, x))), 2 * std::numbers::inv_sqrtpi);  // Erf
  }
}

Shares of_unary(const Value& y, const Value& g) {
  return {{y->input(), mul(g, slope_of(y, y->input()))}};
}

Shares of_add(const Value& y, const Value& g) { return {{y->input(0), g}, {y->input(1), g}}; }

Shares of_sub(const Value& y, const Value& g) {
  return {{y->input(0), g}, {y->input(1), negate(g)}};
}

Shares of_mul(const Value& y, const Value& g) {
  return {{y->input(0), times(g, y->input(1))}, {y->input(1), times(g, y->input(0))}};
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

Shares of_div(const Value& y, const Value& g) {
  const Value& divisor = y->input(1);
  const Value share = div(g, divisor);
  // Op by op, a sigmoid's slope would be zero times infinity wherever the power overflows.
  if (const Value z = logistic_exponent(divisor)) {
    return {{y->input(0), share}, {z, mul(mul(g, y), sub(div(1, divisor), 1))}};
  }
  return {{y->input(0), share}, {divisor, negate(mul(share, y))}};
}

Shares of_rem(const Value& y, const Value& g) {
  const Value quotient = unary(Op::Round, div(sub(y->input(0), y), y->input(1)));
  return {{y->input(0), g}, {y->input(1), negate(mul(g, quotient))}};
}

/// A power with a base or an exponent of zero is flat in the other.
Shares of_pow(const Value& y, const Value& g) {
  const Value& base = y->input(0);
  const Value& exponent = y->input(1);
  const Value flat = ops::apply(Op::And, {equal(exponent, 0), equal(base, 0)});
  const Value seen = under_root(base, number_in(exponent));
  const Value lower = ops::apply(Op::Pow, {where(flat, 1, seen), sub(exponent, 1)});
  return {{base, mul(g, mul(exponent, lower))},
          {exponent, mul(g, mul(y, unary(Op::Log, where(equal(base, 0), 1, base))))}};
}

}  // namespace

Rule smooth_rule(const Value& y) {
  if (function_of(y) != Function::None) return of_function;
  switch (y->op()) {
    case Op::Neg:
    case Op::Abs:
    case Op::Exp:
    case Op::Log:
    case Op::Sqrt:
    case Op::Sin:
    case Op::Cos:
    case Op::Tanh:
    case Op::Erf: return of_unary;
    case Op::Add: return of_add;
    case Op::Sub: return of_sub;
    case Op::Mul: return of_mul;
    case Op::Div: return of_div;
    case Op::Rem: return of_rem;
    case Op::Pow: return of_pow;
    default: return nullptr;
  }
}

Shares of_cast(const Value& y, const Value& g) {
  return {{y->input(), ir::cast(g, y->input()->dtype())}};
}

/// By default equal operands get half each. That makes a smooth function right at zero even if it
/// is spelled with kinks, as `max(x, 0) + log(1 + exp(-|x|))` is.
Shares of_extremum(const Value& y, const Value& g) {
  const Value& a = y->input(0);
  const Value& b = y->input(1);
  const auto loses = [&](Op order, const Value& x, const Value& other) {
    return y->op() == Op::Max ? ops::apply(order, {x, other}) : ops::apply(order, {other, x});
  };
  if (const auto tie = y->property<Tie>(); tie != Tie::Both) {
    // A rectifier asks its result, so that its input need not be kept.
    const Value to_second = tie == Tie::First ? loses(Op::Less, a, b) : loses(Op::LessEqual, y, b);
    return {{a, where(to_second, 0, g)}, {b, where(to_second, g, 0)}};
  }
  const Value shared = where(equal(a, b), mul(g, 0.5), g);
  return {{a, where(loses(Op::Less, a, b), 0, shared)},
          {b, where(loses(Op::Less, b, a), 0, shared)}};
}

Shares of_select(const Value& y, const Value& g) {
  return {{y->input(1), where(y->input(0), g, 0)}, {y->input(2), where(y->input(0), 0, g)}};
}

}  // namespace weft::ops::gradient
