#include "compiler/schedule/underflow.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <ranges>

namespace weft::schedule {
namespace {

using ir::Op;

constexpr double kLeastNormal = std::numeric_limits<float>::min();

bool has_constant(const ir::Node& node, bool (*is_wanted)(double)) {
  return std::ranges::any_of(node.inputs(), [&](const ir::Value& input) {
    const std::optional<Scalar> value = input->constant();
    return value && is_wanted(value->as_double());
  });
}

bool has_extreme_constant(const ir::Node& node) {
  // A huge negative factor makes a mask, out of zeros and ones.
  return has_constant(node, [](double c) { return c != 0 && std::abs(c) < kLeastNormal; }) ||
         (node.op() == Op::Mul && has_constant(node, [](double c) { return c >= 0x1p64; }));
}

/// Whether a subnormal operand gives the result that a zero does, as in `max(x, 1e-10)`.
bool absorbs_subnormals(const ir::Node& node) {
  if (node.op() == Op::Add || node.op() == Op::Sub || node.op() == Op::Max) {
    return has_constant(node, [](double c) { return c >= kLeastNormal; });
  }
  return node.op() == Op::Exp || node.op() == Op::Cos;
}

}  // namespace

ir::NodeSet find_gradual_underflow(const ir::Values& order) {
  ir::NodeSet gradual;
  ir::NodeSet magnified;  // Those of which a subnormal element matters.
  for (const ir::Value& node : std::views::reverse(order)) {
    const Op op = node->op();
    if (!is_float(node->dtype()) || !(ir::is_elementwise(op) || ir::is_view(op))) continue;
    const bool matters = op == Op::Log || magnified.contains(node.get());
    const bool passes_on = matters && !absorbs_subnormals(*node);
    if (passes_on || (matters && op == Op::Exp) || has_extreme_constant(*node)) {
      gradual.insert(node.get());
    }
    if (!passes_on) continue;
    for (const ir::Value& input : node->inputs()) magnified.insert(input.get());
  }
  return gradual;
}

}  // namespace weft::schedule
