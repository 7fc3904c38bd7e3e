#include "tensor/dependencies.h"

#include <algorithm>

namespace weft::detail {
namespace {

/// Only values with no dependencies of their own, such as parameters, are inherited. Otherwise each
/// state of a recurrent loop would list all the states before it.
void add_dependency(Expression& x, const ExpressionPtr& source) {
  x.dependencies.push_back({source, source->dependencies.empty()});
}

void inherit_dependencies(Expression& x, const Expression& source) {
  for (const Dependency& dependency : source.dependencies) {
    if (dependency.is_inherited && !dependency.expression.expired())
      x.dependencies.push_back(dependency);
  }
}

/// Whether a gradient would flow from `x` to its operands.
bool passes_gradient(const Expression& x, bool through_state) {
  if (x.is_state && !through_state) return false;
  return !x.parts.empty() ||
         (is_float(x.dtype) && !(x.subgraph && x.subgraph->op() == ir::Op::Detach));
}

}  // namespace

void deduplicate(std::vector<Dependency>& dependencies) {
  std::ranges::sort(dependencies, std::owner_less<>(), &Dependency::expression);
  const auto are_same = [](const auto& a, const auto& b) {
    return !a.owner_before(b) && !b.owner_before(a);
  };
  dependencies.erase(std::ranges::unique(dependencies, are_same, &Dependency::expression).begin(),
                     dependencies.end());
}

void depend_on(Expression& x, const ExpressionPtr& source) {
  if (!is_float(x.dtype) || !is_float(source->dtype)) return;
  add_dependency(x, source);
  inherit_dependencies(x, *source);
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

void record_dependencies(Expression& target, const Lowering& graph, const ExpressionSet& targets) {
  for (const Expression* source : gradient_reach(target, targets)) {
    if (source == &target || !is_float(source->dtype)) continue;
    const Lowering::Visit& visit = *graph.find(source);
    if (visit.held_outside()) add_dependency(target, visit.expression->shared_from_this());
    inherit_dependencies(target, *source);
  }
  deduplicate(target.dependencies);
}

bool is_computed_from(Expressions values, const ExpressionSet& variables, bool through_state) {
  std::unordered_set<ExpressionPtr> seen;
  while (!values.empty()) {
    const ExpressionPtr value = std::move(values.back());
    values.pop_back();
    if (!value || !seen.insert(value).second) continue;
    if (variables.contains(value.get())) return true;
    const auto lock = TensorContext::of(value->device).lock();
    if (!passes_gradient(*value, through_state)) continue;
    values.insert(values.end(), value->operands.begin(), value->operands.end());
    for (const Dependency& dependency : value->dependencies)
      values.push_back(dependency.expression.lock());
  }
  return false;
}

}  // namespace weft::detail
