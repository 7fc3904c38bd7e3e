#include <limits>
#include <numbers>

#include "graph/ops/functions.h"
#include "graph/ops/integers.h"
#include "tensor/op_support.h"

namespace weft {
namespace {

using detail::TypeKind;

using BinaryBuilder = std::function<Value(const Value&, const Value&)>;

Tensor binary(std::string_view name, const Operand& a, const Operand& b, const BinaryBuilder& build,
              TypeKind least = TypeKind::Bool) {
  return derive(name, {a, b}, [&](const Values& operands) {
    const Values promoted = detail::promote(operands, least);
    // Checked here, so that an error has the shapes in the order of the call.
    ops::broadcast_shapes(name, promoted[0]->shape(), promoted[1]->shape());
    return build(promoted[0], promoted[1]);
  });
}

BinaryBuilder applying(Op op, std::optional<Op> on_bools = {}) {
  return [=](const Value& a, const Value& b) {
    return ops::apply(a->dtype() == DType::Bool ? on_bools.value_or(op) : op, {a, b});
  };
}

/// An integer beside a float is not promoted, which would round it.
Tensor comparison(std::string_view name, const Operand& a, const Operand& b, Op op,
                  bool swapped = false) {
  return derive(name, {a, b}, [&](const Values& operands) {
    const auto is_mixed = [&](size_t i) {
      return is_integer(operands[i]->dtype()) && !operands[i]->constant() &&
             is_float(operands[1 - i]->dtype());
    };
    const Values in = is_mixed(0) || is_mixed(1) ? operands : detail::promote(operands);
    ops::broadcast_shapes(name, in[0]->shape(), in[1]->shape());
    return swapped ? ops::compare(op, in[1], in[0]) : ops::compare(op, in[0], in[1]);
  });
}

Tensor unary(std::string_view name, Op op, const Tensor& x) {
  return derive(name, x, std::bind_front(ops::unary, op));
}

Tensor float_function(std::string_view name, const detail::UnaryBuilder& build, const Tensor& x) {
  return derive(name, x, [&](const Value& v) { return build(detail::to_float(v)); });
}

Tensor float_function(Op op, const Tensor& x) {
  return float_function(ir::info(op).name, std::bind_front(ops::unary, op), x);
}

/// For a function of several steps, of which only the last should round to 16 bits.
Tensor compound(std::string_view name, const detail::UnaryBuilder& build, const Tensor& x) {
  return derive(name, x,
                [&](const Value& v) { return ops::in_float32(detail::to_float(v), build); });
}

detail::UnaryBuilder logarithm_times(double factor) {
  return [=](const Value& x) { return ops::mul(ops::unary(Op::Log, x), factor); };
}

Tensor rounding(Op op, const Tensor& x) {
  return derive(ir::info(op).name, x,
                [&](const Value& v) { return is_float(v->dtype()) ? ops::apply(op, {v}) : v; });
}

/// True where truncating division, with remainder `rest`, is one above floor division.
Value truncated_upwards(const Value& rest, const Value& divisor) {
  const Value signs_differ = ops::apply(Op::Xor, {ops::less(rest, 0), ops::less(divisor, 0)});
  return ops::apply(Op::And, {ops::unary(Op::Not, ops::equal(rest, 0)), signs_differ});
}

Value floored_remainder(const Value& a, const Value& b) {
  const Value rest = ops::apply(Op::Rem, {a, b});
  return ops::where(truncated_upwards(rest, b), ops::add(rest, b), rest);
}

Value floored_quotient(const Value& a, const Value& b) {
  const Value rest = ops::apply(Op::Rem, {a, b});
  Value quotient = ops::div(a, b);
  if (is_float(a->dtype())) {
    // The floor of a / b could be one too high, where that division rounds up to a whole number.
    const Value whole = ops::apply(Op::Round, {ops::div(ops::sub(a, rest), b)});
    quotient = ops::where(ops::equal(b, 0), quotient, whole);
  }
  return ops::sub(quotient, ir::cast(truncated_upwards(rest, b), a->dtype()));
}

}  // namespace

Tensor operator-(const Tensor& x) { return unary("negate", Op::Neg, x); }

Tensor operator+(const Operand& a, const Operand& b) {
  return binary("add", a, b, applying(Op::Add, Op::Or));
}

Tensor operator-(const Operand& a, const Operand& b) {
  return binary("subtract", a, b, applying(Op::Sub));
}

Tensor operator*(const Operand& a, const Operand& b) {
  return binary("multiply", a, b, applying(Op::Mul, Op::And));
}

Tensor operator/(const Operand& a, const Operand& b) {
  return binary("divide", a, b, applying(Op::Div), TypeKind::Float);
}

Tensor floor_divide(const Operand& a, const Operand& b) {
  return binary("floor_divide", a, b, floored_quotient);
}

Tensor remainder(const Operand& a, const Operand& b) {
  return binary("remainder", a, b, floored_remainder);
}

Tensor fmod(const Operand& a, const Operand& b) { return binary("fmod", a, b, applying(Op::Rem)); }

Tensor pow(const Operand& base, const Operand& exponent) {
  return binary("pow", base, exponent, applying(Op::Pow));
}

Tensor minimum(const Operand& a, const Operand& b) {
  return binary("minimum", a, b, applying(Op::Min));
}

Tensor maximum(const Operand& a, const Operand& b) {
  return binary("maximum", a, b, applying(Op::Max));
}

Tensor clip(const Tensor& x, const Operand& low, const Operand& high) {
  return derive("clip", {x, low, high}, [](const Values& operands) {
    const Values in = detail::promote(operands);
    return ops::clip(in[0], in[1], in[2]);
  });
}

Tensor abs(const Tensor& x) { return unary("abs", Op::Abs, x); }
Tensor sign(const Tensor& x) { return derive("sign", x, ops::sign); }
Tensor square(const Tensor& x) { return binary("square", x, x, applying(Op::Mul, Op::And)); }
Tensor floor(const Tensor& x) { return rounding(Op::Floor, x); }
Tensor ceil(const Tensor& x) { return rounding(Op::Ceil, x); }
Tensor round(const Tensor& x) { return rounding(Op::Round, x); }

Tensor exp(const Tensor& x) { return float_function(Op::Exp, x); }
Tensor log(const Tensor& x) { return float_function(Op::Log, x); }
Tensor sqrt(const Tensor& x) { return float_function(Op::Sqrt, x); }
Tensor sin(const Tensor& x) { return float_function(Op::Sin, x); }
Tensor cos(const Tensor& x) { return float_function(Op::Cos, x); }
Tensor tanh(const Tensor& x) { return float_function(Op::Tanh, x); }
Tensor erf(const Tensor& x) { return float_function(Op::Erf, x); }
Tensor expm1(const Tensor& x) { return compound("expm1", ops::exp_minus_one, x); }
Tensor log1p(const Tensor& x) { return compound("log1p", ops::log_of_one_plus, x); }
Tensor log2(const Tensor& x) { return compound("log2", logarithm_times(std::numbers::log2e), x); }
Tensor log10(const Tensor& x) {
  return compound("log10", logarithm_times(std::numbers::log10e), x);
}
Tensor tan(const Tensor& x) { return compound("tan", ops::tan, x); }
Tensor asin(const Tensor& x) { return compound("asin", ops::asin, x); }
Tensor acos(const Tensor& x) { return compound("acos", ops::acos, x); }
Tensor atan(const Tensor& x) { return compound("atan", ops::atan, x); }
Tensor sinh(const Tensor& x) { return compound("sinh", ops::sinh, x); }
Tensor cosh(const Tensor& x) { return compound("cosh", ops::cosh, x); }
Tensor asinh(const Tensor& x) { return compound("asinh", ops::asinh, x); }
Tensor acosh(const Tensor& x) { return compound("acosh", ops::acosh, x); }
Tensor atanh(const Tensor& x) { return compound("atanh", ops::atanh, x); }

Tensor rsqrt(const Tensor& x) {
  return compound("rsqrt", [](const Value& v) { return ops::div(1, ops::sqrt(v)); }, x);
}

Tensor atan2(const Operand& y, const Operand& x) {
  const auto build = [](const Value& up, const Value& right) {
    return ir::cast(ops::atan2(ops::widened(up), ops::widened(right)), up->dtype());
  };
  return binary("atan2", y, x, build, TypeKind::Float);
}

Tensor relu(const Tensor& x) { return derive("relu", x, ops::relu); }
Tensor sigmoid(const Tensor& x) { return float_function("sigmoid", ops::sigmoid, x); }
Tensor gelu(const Tensor& x) { return float_function("gelu", ops::gelu, x); }
Tensor softplus(const Tensor& x) { return compound("softplus", ops::softplus, x); }
Tensor gelu_tanh(const Tensor& x) { return float_function("gelu_tanh", ops::gelu_tanh, x); }

Tensor silu(const Tensor& x) { return compound("silu", ops::silu, x); }

Tensor leaky_relu(const Tensor& x, double slope) {
  const auto build = [&](const Value& v) {
    return ops::where(ops::less(0, v), v, ops::mul(v, slope));
  };
  return float_function("leaky_relu", build, x);
}

Tensor operator==(const Operand& a, const Operand& b) {
  return comparison("equal", a, b, Op::Equal);
}

Tensor operator!=(const Operand& a, const Operand& b) {
  return ~comparison("not_equal", a, b, Op::Equal);
}

Tensor operator<(const Operand& a, const Operand& b) { return comparison("less", a, b, Op::Less); }

Tensor operator<=(const Operand& a, const Operand& b) {
  return comparison("less_equal", a, b, Op::LessEqual);
}

Tensor operator>(const Operand& a, const Operand& b) {
  return comparison("greater", a, b, Op::Less, /*swapped=*/true);
}

Tensor operator>=(const Operand& a, const Operand& b) {
  return comparison("greater_equal", a, b, Op::LessEqual, /*swapped=*/true);
}

Tensor is_nan(const Tensor& x) { return float_function(Op::IsNan, x); }

Tensor is_inf(const Tensor& x) {
  const auto build = [](const Value& v) {
    return ops::equal(ops::apply(Op::Abs, {v}), std::numeric_limits<double>::infinity());
  };
  return float_function("is_inf", build, x);
}

Tensor is_finite(const Tensor& x) { return ~(is_nan(x) | is_inf(x)); }

Tensor operator~(const Tensor& x) { return unary("not", Op::Not, x); }

Tensor operator&(const Operand& a, const Operand& b) {
  return binary("and", a, b, applying(Op::And));
}

Tensor operator|(const Operand& a, const Operand& b) {
  return binary("or", a, b, applying(Op::Or));
}

Tensor operator^(const Operand& a, const Operand& b) {
  return binary("xor", a, b, applying(Op::Xor));
}

Tensor left_shift(const Operand& x, const Operand& count) {
  return binary("left_shift", x, count, applying(Op::ShiftLeft));
}

Tensor right_shift(const Operand& x, const Operand& count) {
  return binary("right_shift", x, count, applying(Op::ShiftRight));
}

Tensor where(const Tensor& condition, const Operand& if_true, const Operand& if_false) {
  return derive("where", {condition, if_true, if_false}, [](const Values& in) {
    const Values choices = detail::promote({in[1], in[2]});
    return ops::where(ir::cast(in[0], DType::Bool), choices[0], choices[1]);
  });
}

Tensor astype(const Tensor& x, DType dtype) {
  return derive("astype", x, [&](const Value& v) { return ir::cast(v, dtype); });
}

}  // namespace weft
