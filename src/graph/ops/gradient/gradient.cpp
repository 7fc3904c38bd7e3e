#include "graph/ops/gradient/gradient.h"

#include <algorithm>

#include "base/error.h"
#include "graph/ir/instantiate.h"
#include "graph/ops/decompose.h"
#include "graph/ops/gradient/rules.h"

namespace weft::ops::gradient {
namespace {

/// The rule of each op that `smooth_vjp` does not cover.
InputGrads vjp(const Value& y, const Value& g) {
  const Op op = y->op();
  const Value& x = y->input();
  if (ir::is_view(op)) return view_vjp(y, g);
  switch (op) {
    case Op::Floor:
    case Op::Ceil:
    case Op::Round: return {};
    case Op::Materialise: return {{x, g}};
    case Op::Bitcast:
      fail(ErrorKind::InvalidArgument,
           "grad: a bitcast to {} has no gradient; use detach or custom_gradient", ir::type_of(y));
    case Op::Custom:
      fail(ErrorKind::InvalidArgument,
           "grad: the custom kernel that gives {} has no gradient; use custom_gradient or detach",
           ir::type_of(y));
    case Op::Cast: return {{x, ir::cast(g, x->dtype())}};
    case Op::Min:
    case Op::Max: return extremum_vjp(y, g);
    case Op::Select: return {{y->input(1), where(x, g, 0)}, {y->input(2), where(x, 0, g)}};
    case Op::Gather: return gather_vjp(y, g);
    case Op::Scatter: return scatter_vjp(y, g);
    case Op::Reduce: return reduce_vjp(y, g);
    case Op::Scan: return scan_vjp(y, g);
    case Op::Recurrence: return recurrence_vjp(y, g);
    case Op::MatMul: return matmul_vjp(y, g);
    case Op::Conv: return conv_vjp(y, g);
    case Op::Softmax: return softmax_vjp(y, g);
    case Op::Normalise: return normalise_vjp(y, g);
    case Op::Attention: return attention_vjp(y, g);
    default: break;
  }
  if (ir::info(op).op_class == ir::OpClass::Composite) return decomposition_vjp(y, g);
  fail(ErrorKind::Unsupported, "grad: {} has no gradient", ir::info(op).name);
}

/// `base * slope`. Through smooth elementwise ops only the slope changes, so a function such as
/// GELU has one derivative that the forward pass can store, and not one for each of its ops.
struct Cotangent {
  Value base;
  Value slope;

  static Cotangent of(const Value& whole) { return {whole, ir::full_like(whole, 1)}; }
  Value value() const { return times(base, slope); }
};

bool is_same_along(const std::vector<int>& axes, const Value& x) {
  return product(pick(ir::unbroadcast(x)->shape(), axes)) == 1;
}

class Backpropagation {
 public:
  Backpropagation(const Values& outputs, const Values& variables)
      : order_(ir::topological_order(outputs)) {
    for (const Value& variable : variables) varying_.insert(variable.get());
    const auto varies = [&](const Value& node) { return varying_.contains(node.get()); };
    for (const Value& node : order_) {
      if (node->op() != Op::Detach && std::ranges::any_of(node->inputs(), varies)) {
        varying_.insert(node.get());
      }
    }
  }

  /// Integers and Bools are constant almost everywhere, so they get no gradient.
  void send(const Value& to, const Cotangent& cotangent) {
    if (!varying_.contains(to.get()) || !is_float(to->dtype()) || to->element_count() == 0) return;
    ensure(cotangent.base->shape() == to->shape() && cotangent.base->dtype() == to->dtype(),
           "a cotangent does not fit its value");
    std::vector<Cotangent>& known = received_[to.get()];
    if (!known.empty() && known.back().base == cotangent.base) {
      known.back().slope = add(known.back().slope, cotangent.slope);
    } else {
      known.push_back(cotangent);
    }
  }

  void run() {
    for (auto node = order_.rbegin(); node != order_.rend(); ++node) {
      if ((*node)->inputs().empty()) continue;
      if (const std::optional<Cotangent> g = sum_for(*node)) pass_back(*node, *g);
    }
  }

  std::optional<Cotangent> sum_for(const Value& node) const {
    const auto found = received_.find(node.get());
    if (found == received_.end()) return std::nullopt;
    if (found->second.size() == 1) return found->second.front();
    Values terms;
    for (const Cotangent& term : found->second) terms.push_back(term.value());
    return Cotangent::of(sum_cotangents(terms));
  }

 private:
  void pass_back(const Value& y, const Cotangent& g) {
    if (const InputGrads slopes = smooth_vjp(y, g.slope); !slopes.empty()) {
      for (const auto& [to, slope] : slopes) send(to, {g.base, slope});
    } else if (y->op() == Op::Normalise && is_same_along(y->attributes().axes, g.slope)) {
      // With a batch norm's scale factored out, the gradients of scale and shift share these sums.
      for (const auto& [to, grad] : normalise_vjp(y, g.base)) send(to, {grad, g.slope});
    } else {
      for (const auto& [to, grad] : vjp(y, g.value())) send(to, Cotangent::of(grad));
    }
  }

  Values order_;
  ir::NodeSet varying_;  // The nodes that depend on a variable.
  ir::NodeMap<std::vector<Cotangent>> received_;
};

}  // namespace

Values backpropagate(const Values& outputs, const Values& cotangents, const Values& variables) {
  Backpropagation pass(outputs, variables);
  for (size_t i = 0; i < outputs.size(); ++i) pass.send(outputs[i], Cotangent::of(cotangents[i]));
  pass.run();
  Values gradients;
  for (const Value& variable : variables) {
    const std::optional<Cotangent> sum = pass.sum_for(variable);
    gradients.push_back(sum ? sum->value() : nullptr);
  }
  return gradients;
}

InputGrads decomposition_vjp(const Value& y, const Value& g) {
  // Leaves stand in for the operands, one of which may be computed from another.
  Values operands = y->inputs();
  Values leaves;
  for (const Value& x : operands) {
    leaves.push_back(ir::input(std::ssize(leaves), x->dtype(), x->shape()));
  }
  const Value seed = ir::input(std::ssize(leaves), g->dtype(), g->shape());
  operands.push_back(g);
  const Values gradients = backpropagate({decompose(ir::with_inputs(y, leaves))}, {seed}, leaves);
  InputGrads grads;
  for (size_t i = 0; i < gradients.size(); ++i) {
    if (gradients[i]) grads.emplace_back(operands[i], ir::instantiate({gradients[i]}, operands)[0]);
  }
  return grads;
}

}  // namespace weft::ops::gradient
