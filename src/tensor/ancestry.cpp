#include "tensor/ancestry.h"

#include <algorithm>

namespace weft::detail {
namespace {

/// Only values without ancestors, such as parameters, are inherited. Else each state of a recurrent
/// loop would list all those before it.
void add_ancestor(Expression& x, const ExpressionPtr& source) {
  x.ancestors.push_back({source, source->ancestors.empty()});
}

void inherit_ancestors(Expression& x, const Expression& source) {
  for (const Ancestor& ancestor : source.ancestors) {
    if (ancestor.is_inherited && !ancestor.expression.expired()) x.ancestors.push_back(ancestor);
  }
}

/// Whether a gradient would flow from `x` to its operands.
bool passes_gradient(const Expression& x, bool through_state) {
  if (x.is_state && !through_state) return false;
  return !x.parts.empty() || (is_float(x.dtype) && !(x.recipe && x.recipe->op() == ir::Op::Detach));
}

}  // namespace

void drop_repeats(std::vector<Ancestor>& ancestors) {
  std::ranges::sort(ancestors, std::owner_less<>(), &Ancestor::expression);
  const auto are_same = [](const auto& a, const auto& b) {
    return !a.owner_before(b) && !b.owner_before(a);
  };
  ancestors.erase(std::ranges::unique(ancestors, are_same, &Ancestor::expression).begin(),
                  ancestors.end());
}

void descend_from(Expression& x, const ExpressionPtr& source) {
  if (!is_float(x.dtype) || !is_float(source->dtype)) return;
  add_ancestor(x, source);
  inherit_ancestors(x, *source);
}

ExpressionSet gradient_reach(const Expression& x, const ExpressionSet& ends) {
  ExpressionSet reached{&x};
  std::vector<const Expression*> stack{&x};
  while (!stack.empty()) {
    const Expression& next = *stack.back();
    stack.pop_back();
    if (!passes_gradient(next, /*through_state=*/false)) continue;
    for (const ExpressionPtr& operand : next.operands) {
      if (reached.insert(operand.get()).second && !ends.contains(operand.get())) {
        stack.push_back(operand.get());
      }
    }
  }
  return reached;
}

void note_ancestors(Expression& target, const Lowering& graph, const ExpressionSet& targets) {
  for (const Expression* source : gradient_reach(target, targets)) {
    if (source == &target || !is_float(source->dtype)) continue;
    const Lowering::Visit& visit = *graph.find(source);
    if (visit.held_outside()) add_ancestor(target, visit.expression->shared_from_this());
    inherit_ancestors(target, *source);
  }
  drop_repeats(target.ancestors);
}

bool descends_from(Expressions values, const ExpressionSet& variables, bool through_state) {
  std::unordered_set<ExpressionPtr> seen;
  while (!values.empty()) {
    const ExpressionPtr value = std::move(values.back());
    values.pop_back();
    if (!value || !seen.insert(value).second) continue;
    if (variables.contains(value.get())) return true;
    const auto lock = TensorContext::of(value->device).lock();
    if (!passes_gradient(*value, through_state)) continue;
    values.insert(values.end(), value->operands.begin(), value->operands.end());
    for (const Ancestor& ancestor : value->ancestors) values.push_back(ancestor.expression.lock());
  }
  return false;
}

}  // namespace weft::detail
