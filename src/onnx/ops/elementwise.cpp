// Arithmetic, transcendental functions, comparisons, logic and casts.
#include <limits>
#include <numbers>

#include "graph/ops/integers.h"
#include "onnx/ops/log_softmax.h"
#include "onnx/ops/narrow.h"

namespace weft::onnx {
namespace {

/// Before opset 7 the second operand could be aligned with any axis of the first.
Value second_operand(Call& call) {
  const Value& b = call[1];
  if (call.opset() >= 7) return b;
  call.ignore({"broadcast"});
  if (!call.has("axis")) return b;
  Dims shape = b->shape();
  shape.resize(std::max(call[0]->rank() - call.axis(call[0]->rank(), 0), b->rank()), 1);
  return ir::reshape(b, std::move(shape));
}

template <Op kOp>
Value one_operand(Call& call) {
  return unary(kOp, call[0]);
}

template <Op kOp>
Value two_operands(Call& call) {
  return ops::apply(kOp, {call[0], second_operand(call)});
}

template <Op kOp>
Value swapped_operands(Call& call) {
  return ops::apply(kOp, {second_operand(call), call[0]});
}

template <Op kOp>
Value all_operands(Call& call) {
  Value result;
  for (const Value& x : call.inputs()) result = result ? ops::apply(kOp, {result, x}) : x;
  return result;
}

Value power(Call& call) {
  const Value& base = call[0];
  const Value exponent = second_operand(call);
  if (!is_float(base->dtype())) return ops::integer_power(base, exponent);
  // The exponent has a type of its own, and must not lose its fraction or its parity.
  const DType common = exponent->dtype() == base->dtype() ? base->dtype() : widened(base)->dtype();
  Value y = ops::apply(Op::Pow, {ir::cast(base, common), ir::cast(exponent, common)});
  constexpr int64_t kAllEven = 1 << 24;  // Every float32 from here up is even.
  if (is_integer(exponent->dtype()) && !Interval{-kAllEven, kAllEven}.contains(exponent->range())) {
    const Value is_odd = ir::cast(ops::apply(Op::And, {exponent, 1}), DType::Bool);
    y = where(both(is_odd, both(ops::less(base, 0), ops::less_equal(0, y))),
              unary(Op::Neg, unary(Op::Abs, y)), y);
  }
  return ir::cast(y, base->dtype());
}

Value modulo(Call& call) {
  const Value& divisor = call[1];
  Value rest = ops::apply(Op::Rem, {call[0], divisor});
  if (call.flag("fmod") || is_unsigned(rest->dtype())) return rest;
  const Value wrong_sign = where(ops::less(divisor, 0), ops::less(0, rest), ops::less(rest, 0));
  if (is_float(rest->dtype())) {
    rest = ops::with_zeros_as(rest, where(ops::less(divisor, 0), -0.0, ir::full_like(rest, 0)));
  }
  return where(wrong_sign, add(rest, divisor), rest);
}

/// The sum may not fit the operands' type, though the mean does.
Value mean_of_operands(Call& call) {
  const DType dtype = call[0]->dtype();
  Value sum;
  for (const Value& x : call.inputs()) {
    const Value term = is_integer(x->dtype()) ? ir::cast(x, DType::I64) : widened(x);
    sum = sum ? add(sum, term) : term;
  }
  return ir::cast(div(sum, call.inputs().size()), dtype);
}

/// Old opsets allow integers, whose result truncates. In float64, erf(x) is one from x = 6 on.
Value error_function(Call& call) {
  const Value& x = call[0];
  if (!is_integer(x->dtype())) return unary(Op::Erf, x);
  return where(ops::less(unary(Op::Abs, ir::cast(x, DType::F32)), 6), 0, ops::sign(x));
}

/// `x` without the views that broadcasting put around it, if it has them.
Value before_broadcast(const Value& x) {
  const Value& core = x->op() == Op::Expand ? x->input() : x;
  if (core->op() != Op::Reshape) return core;
  const Value& flat = core->input();
  const int added = core->rank() - flat->rank();
  return added > 0 && extents(core, added) == flat->shape() ? flat : core;
}

/// ONNX has no atan2, so exporters write `where(x < 0, where(y > 0, a + pi, a - pi), a)` with
/// `a = atan(y / x)`. That formula gives NaN at the origin, and -pi for pi where `y` is +0, as in
/// the first and last bins of a real signal's spectrum. So Where turns it into a true atan2.
Value where_or_atan2(Call& call) {
  Value choice = where(call[0], call[1], call[2]);
  const Value& angle = choice->input(2);
  const Value& atan = angle->op() == Op::Cast ? angle->input() : angle;
  if (kIsCoreModule || ops::function_of(atan) != ops::Function::Atan) return choice;
  const Value& argument = ops::argument_of(atan);
  const Value& slope = atan != angle && argument->op() == Op::Cast ? argument->input() : argument;
  const Value& left_half = choice->input(1);
  if (slope->op() != Op::Div || slope->dtype() != angle->dtype() || left_half->op() != Op::Select) {
    return choice;
  }
  const Value& y = slope->input(0);
  const Value& x = slope->input(1);

  // Equal graphs are one node, so each part is built as it should be, and compared.
  const auto tests_sign = [&](const Value& condition, const Value& v, bool positive) {
    const Value test = before_broadcast(condition);
    if (test->op() != Op::Less) return false;
    const Value& tested = test->input(positive ? 1 : 0);
    return test->input(positive ? 0 : 1) == ir::full_like(tested, 0) &&
           ops::broadcast_to(tested, v->shape()) == v;
  };
  // A float64 graph may still have the pi of a float32.
  const auto turns_by = [&](double pi) {
    return left_half->input(1) == add(angle, pi) && left_half->input(2) == sub(angle, pi);
  };
  if (!tests_sign(choice->input(0), x, false) || !tests_sign(left_half->input(0), y, true) ||
      !(turns_by(std::numbers::pi) || turns_by(std::numbers::pi_v<float>))) {
    return choice;
  }
  return ir::cast(ops::atan2(widened(y), widened(x)), choice->dtype());
}

Value is_infinite(Call& call) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  const Value& x = call[0];
  ir::check_domain(Op::IsNan, x);
  const bool positive = call.flag("detect_positive", true);
  const bool negative = call.flag("detect_negative", true);
  if (positive && negative) return ops::equal(unary(Op::Abs, x), kInfinity);
  if (positive || negative) return ops::equal(x, positive ? kInfinity : -kInfinity);
  return ir::full(x->shape(), Scalar(false));
}

Value clip(Call& call) {
  Value x = call[0];
  if (call.opset() < 11) {
    constexpr double kLargest = std::numeric_limits<float>::max();
    return ops::clip(x, call.real("min", -kLargest), call.real("max", kLargest));
  }
  if (call.has(1)) x = ops::extremum(Op::Max, x, call[1], ops::Tie::First);
  if (call.has(2)) x = ops::extremum(Op::Min, x, call[2], ops::Tie::First);
  return x;
}

Value shift(Call& call) {
  const bool left = call.choice("direction", {"LEFT", "RIGHT"}) == "LEFT";
  return ops::apply(left ? Op::ShiftLeft : Op::ShiftRight, {call[0], call[1]});
}

Value cast_to(Call& call, DType dtype) {
  const bool saturate = call.flag("saturate", true);
  const NarrowType* narrow = narrow_type_of(call);
  if (narrow && narrow->is_exponent()) return to_power_of_two(call, call[0], saturate);
  call.ignore({"round_mode"});
  return narrow ? narrowed(call[0], *narrow, saturate) : ir::cast(call[0], dtype);
}

Value bit_cast(Call& call) {
  const DType to = call.dtype("to");
  // A bool is a byte that holds zero or one.
  const Value bits = call[0]->dtype() == DType::Bool ? ir::cast(call[0], DType::U8) : call[0];
  return ir::cast(ir::bitcast(bits, to == DType::Bool ? DType::U8 : to), to);
}

}  // namespace

OpTable elementwise_ops() {
  return {
      {"Abs", one_operand<Op::Abs>},
      {"Acos", rare(via_float32<ops::acos>)},
      {"Acosh", rare(via_float32<ops::acosh>)},
      {"Add", two_operands<Op::Add>},
      {"And", two_operands<Op::And>},
      {"Asin", rare(via_float32<ops::asin>)},
      {"Asinh", rare(via_float32<ops::asinh>)},
      {"Atan", rare(via_float32<ops::atan>)},
      {"Atanh", rare(via_float32<ops::atanh>)},
      {"BitCast", rare(bit_cast), "A 16-bit NaN may lose its payload"},
      {"BitShift", rare(shift)},
      {"BitwiseAnd", two_operands<Op::And>},
      {"BitwiseNot", one_operand<Op::Not>},
      {"BitwiseOr", two_operands<Op::Or>},
      {"BitwiseXor", two_operands<Op::Xor>},
      {"Cast", [](Call& call) { return cast_to(call, call.dtype("to")); }},
      {"CastLike", [](Call& call) { return cast_to(call, call[1]->dtype()); }},
      {"Ceil", one_operand<Op::Ceil>},
      {"Clip", clip},
      {"Cos", one_operand<Op::Cos>},
      {"Cosh", rare(via_float32<ops::cosh>)},
      {"Div", two_operands<Op::Div>, "Integers give zero for a zero divisor"},
      {"Equal", two_operands<Op::Equal>},
      {"Erf", error_function},
      {"Exp", one_operand<Op::Exp>},
      {"Expm1", rare(via_float32<ops::exp_minus_one>)},
      {"Floor", one_operand<Op::Floor>},
      {"Greater", swapped_operands<Op::Less>},
      {"GreaterOrEqual", swapped_operands<Op::LessEqual>},
      {"Identity", [](Call& call) { return call[0]; }},
      {"IsInf", is_infinite},
      {"IsNaN", one_operand<Op::IsNan>},
      {"Less", two_operands<Op::Less>},
      {"LessOrEqual", two_operands<Op::LessEqual>},
      {"Log", [](Call& call) { return precise_log(call[0]); }},
      {"Log1p", rare(via_float32<ops::log_of_one_plus>)},
      {"Max", all_operands<Op::Max>},
      {"Mean", mean_of_operands},
      {"Min", all_operands<Op::Min>},
      {"Mod", modulo},
      {"Mul", two_operands<Op::Mul>},
      {"Neg", one_operand<Op::Neg>},
      {"Not", one_operand<Op::Not>},
      {"Or", two_operands<Op::Or>},
      {"Pow", power},
      {"Reciprocal", [](Call& call) { return div(1, call[0]); }},
      {"Round", one_operand<Op::Round>},
      {"Sign", [](Call& call) { return ops::sign(call[0]); }},
      {"Sin", one_operand<Op::Sin>},
      {"Sinh", rare(via_float32<ops::sinh>)},
      {"Sqrt", one_operand<Op::Sqrt>},
      {"Sub", two_operands<Op::Sub>},
      {"Sum", all_operands<Op::Add>},
      {"Tan", rare(via_float32<ops::tan>)},
      {"Tanh", one_operand<Op::Tanh>},
      {"Where", where_or_atan2,
       "The `atan2` that PyTorch's exporters spell out gives its true value"},
      {"Xor", two_operands<Op::Xor>},
  };
}

}  // namespace weft::onnx
