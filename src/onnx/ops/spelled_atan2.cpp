#include "onnx/ops/spelled_atan2.h"

#include <numbers>

#include "onnx/ops/common.h"

namespace weft::onnx {
namespace {

/// `x` without the views that broadcasting put around it, if it has them.
Value before_broadcast(const Value& x) {
  const Value& core = x->op() == Op::Expand ? x->input() : x;
  if (core->op() != Op::Reshape) return core;
  const Value& flat = core->input();
  const int added = core->rank() - flat->rank();
  return added > 0 && extents(core, added) == flat->shape() ? flat : core;
}

}  // namespace

Value recognise_atan2(const Value& choice) {
  const Value& angle = choice->input(2);
  const Value& atan = angle->op() == Op::Cast ? angle->input() : angle;
  if (ops::function_of(atan) != ops::Function::Atan) return choice;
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

}  // namespace weft::onnx
