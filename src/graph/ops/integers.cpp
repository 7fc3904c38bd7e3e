#include "graph/ops/integers.h"

#include "graph/ops/functions.h"

namespace weft::ops {
namespace {

constexpr int kHalfWidth = 32;

/// Casts to the 64-bit type that holds every value of `x`.
Value as_wide(const Value& x) { return x->dtype() == DType::U64 ? x : ir::cast(x, DType::I64); }

bool fits_in(const Value& x, DType dtype) {
  return x->dtype() == dtype ||
         (x->dtype() != DType::U64 && dtype != DType::U64 && range_of(dtype).contains(x->range()));
}

Value high_half(const Value& x) { return ops::apply(Op::ShiftRight, {x, kHalfWidth}); }
Value low_half(const Value& x) { return ops::apply(Op::And, {x, UINT32_MAX}); }
Value as_high_half(const Value& x) { return ops::apply(Op::ShiftLeft, {x, kHalfWidth}); }

}  // namespace

Value integer_mean(const Value& x, const std::vector<int>& axes) {
  const Value wide = as_wide(x);
  const Value count = ir::full({}, product(pick(x->shape(), axes)), wide->dtype());
  const auto sum = [&](const Value& v) { return ir::reduce(Op::Add, v, axes); };
  const bool fits_in_a_word = fits_in(x, DType::I32) || fits_in(x, DType::U32);
  if (fits_in_a_word) return ir::cast(div(sum(wide), count), x->dtype());

  // The sum has 96 bits, so sum the halves separately and use long division.
  const Value lows = sum(low_half(wide));
  const Value high = add(sum(high_half(wide)), high_half(lows));
  const Value low = add(as_high_half(ops::apply(Op::Rem, {high, count})), low_half(lows));
  const Value mean = add(as_high_half(div(high, count)), div(low, count));
  // A negative sum may have left a positive remainder, and so have rounded down.
  const Value went_down =
      ops::apply(Op::And, {less(high, 0), less(0, ops::apply(Op::Rem, {low, count}))});
  return add(mean, ir::cast(went_down, mean->dtype()));
}

Value integer_norm(const Value& x, const std::vector<int>& axes) {
  const auto sum_of_squares = [&](DType dtype) {
    const Value v = ir::cast(x, dtype);
    return ir::reduce(Op::Add, mul(v, v), axes);
  };
  // The sum may wrap, but its small difference from the square of a close estimate does not.
  const Value sum = sum_of_squares(DType::U64);
  const auto shortfall = [&](const Value& root) {
    return ir::cast(sub(sum, mul(root, root)), DType::I64);
  };
  const Value estimate =
      sqrt(size_of(x->dtype()) < 8 ? ir::cast(sum, DType::F32) : sum_of_squares(DType::F64));
  const Value guess = ir::cast(estimate, DType::U64);
  // After one step of Newton's method, `near` is the floor or the ceiling of the true root.
  const Value step =
      div(ir::cast(shortfall(guess), estimate->dtype()), mul(maximum(estimate, 1), 2));
  const Value near = add(guess, ir::cast(ir::cast(unary(Op::Round, step), DType::I64), DType::U64));
  const Value root = sub(near, ir::cast(less(shortfall(near), 0), DType::U64));
  return ir::cast(minimum(where(less(estimate, 0x1p54), root, guess), Scalar::highest(x->dtype())),
                  x->dtype());
}

Value integer_power(const Value& base, const Value& exponent) {
  const DType dtype = base->dtype();
  if (!is_float(exponent->dtype())) {
    const DType common = fits_in(exponent, dtype) ? dtype : as_wide(base)->dtype();
    return ir::cast(ops::apply(Op::Pow, {ir::cast(base, common), ir::cast(exponent, common)}),
                    dtype);
  }
  // Integer exponents use the exact Pow. Outside 0 to 64, only the powers of 0, 1 and -1 fit.
  const Value counts = equal(exponent, unary(Op::Floor, clip(exponent, 0, 64)));
  const Value whole = ops::apply(Op::Pow, {base, ir::cast(exponent, dtype)});
  // An exact integer root must not come out slightly too low and then be truncated.
  const Value real =
      ops::apply(Op::Pow, {ir::cast(base, DType::F64), ir::cast(exponent, DType::F64)});
  const Value nearest = unary(Op::Round, real);
  const Value is_whole = less(unary(Op::Abs, sub(real, nearest)), mul(real, 0x1p-49));
  return where(counts, whole, ir::cast(where(is_whole, nearest, real), dtype));
}

Value compare(Op op, const Value& a, const Value& b) {
  if (is_float(a->dtype()) == is_float(b->dtype())) return ops::apply(op, {a, b});
  const bool float_first = is_float(a->dtype());
  const Value real = widened(float_first ? a : b);
  const Value integer = as_wide(float_first ? b : a);
  // Subtract the float's integer part from both. Only the signs of the remainders then matter, and
  // a nonzero integer remainder (2) outweighs the float's (1).
  const Value whole = ir::cast(real, integer->dtype());
  const Value of_real = ir::cast(sign(sub(real, ir::cast(whole, real->dtype()))), DType::F32);
  const Value of_integer =
      where(less(integer, whole), -2, where(less(whole, integer), 2, ir::full({}, Scalar(0.0F))));
  return float_first ? ops::apply(op, {of_real, of_integer})
                     : ops::apply(op, {of_integer, of_real});
}

}  // namespace weft::ops
