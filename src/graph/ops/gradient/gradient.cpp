#include "graph/ops/gradient/gradient.h"

#include <algorithm>

#include "base/error.h"
#include "graph/ir/instantiate.h"
#include "graph/ops/decompose.h"
#include "graph/ops/gradient/rules.h"

namespace weft::ops::gradient {
namespace {

Shares of_step(const Value& /*y*/, const Value& /*g*/) { return {}; }
Shares of_identity(const Value& y, const Value& g) { return {{y->input(), g}}; }

Shares of_bitcast(const Value& y, const Value& /*g*/) {
  fail(ErrorKind::InvalidArgument,
       "grad: a bitcast to {} has no gradient; use detach or custom_gradient", ir::type_of(y));
}

Shares of_custom(const Value& y, const Value& /*g*/) {
  fail(ErrorKind::InvalidArgument,
       "grad: the custom kernel that gives {} has no gradient; use custom_gradient or detach",
       ir::type_of(y));
}

Rule rule_for(Op op) {
  switch (op) {
    case Op::Floor:
    case Op::Ceil:
    case Op::Round: return of_step;
    case Op::Materialise: return of_identity;
    case Op::Bitcast: return of_bitcast;
    case Op::Custom: return of_custom;
    case Op::Cast: return of_cast;
    case Op::Min:
    case Op::Max: return of_extremum;
    case Op::Select: return of_select;
    case Op::Reshape: return of_reshape;
    case Op::Permute: return of_permute;
    case Op::Expand: return of_expand;
    case Op::Slice: return of_slice;
    case Op::Pad: return of_pad;
    case Op::Concat: return of_concat;
    case Op::Window: return of_window;
    case Op::Gather: return of_gather;
    case Op::Scatter: return of_scatter;
    case Op::Reduce: return of_reduce;
    case Op::Scan: return of_scan;
    case Op::Recurrence: return of_recurrence;
    case Op::MatMul: return of_matmul;
    case Op::Conv: return of_conv;
    case Op::Softmax: return of_softmax;
    case Op::Normalise: return of_normalise;
    case Op::Attention: return of_attention;
    default: break;
  }
  if (ir::info(op).op_class == ir::OpClass::Composite) return of_decomposition;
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

  /// Integers and truths are constant almost everywhere, so they take nothing.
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
    return Cotangent::of(total(terms));
  }

 private:
  void pass_back(const Value& y, const Cotangent& g) {
    if (const Rule smooth = smooth_rule(y)) {
      for (const auto& [to, slope] : smooth(y, g.slope)) send(to, {g.base, slope});
    } else if (y->op() == Op::Normalise && is_same_along(y->attributes().axes, g.slope)) {
      // With a batch norm's scale left outside, its sums are those that scale and shift need too.
      for (const auto& [to, share] : of_normalise(y, g.base)) send(to, {share, g.slope});
    } else {
      for (const auto& [to, share] : rule_for(y->op())(y, g.value()))
        send(to, Cotangent::of(share));
    }
  }

  Values order_;
  ir::NodeSet varying_;  // Those that depend on a variable.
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

Shares of_decomposition(const Value& y, const Value& g) {
  // Leaves stand in for the operands, one of which may be computed from another.
  Values operands = y->inputs();
  Values leaves;
  for (const Value& x : operands) {
    leaves.push_back(ir::input(std::ssize(leaves), x->dtype(), x->shape()));
  }
  const Value seed = ir::input(std::ssize(leaves), g->dtype(), g->shape());
  operands.push_back(g);
  const Values gradients = backpropagate({decompose(ir::with_inputs(y, leaves))}, {seed}, leaves);
  Shares shares;
  for (size_t i = 0; i < gradients.size(); ++i) {
    if (gradients[i])
      shares.emplace_back(operands[i], ir::instantiate({gradients[i]}, operands)[0]);
  }
  return shares;
}

}  // namespace weft::ops::gradient
