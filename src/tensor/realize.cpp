// Realizing: lowers pending expressions to one graph, runs it, and stores the results.

#include <algorithm>

#include "tensor/capture.h"
#include "tensor/dependencies.h"
#include "tensor/index_check.h"
#include "tensor/lowering.h"

namespace weft {
namespace detail {
namespace {

/// Realizes some tensors. The device's TensorContext must be locked while an Evaluation lives.
class Evaluation {
 public:
  Evaluation(const Expressions& roots, bool must_check) {
    for (const ExpressionPtr& root : roots) {
      if (!root->stored) add_target(graph_.walk(root));
    }
    for (const Visit* primal : graph_.walk_primals()) add_target(*primal);
    // State that a loop updates and reads is stored too, or every iteration would recompute it.
    for (const Visit* visit : graph_.order()) {
      if (!visit->expression->replaces.expired() && visit->held_outside()) add_target(*visit);
    }
    find_survivors();
    for (const Visit* target : targets_) offer_donation(*target);
    const auto assigns = [](const Visit* target) { return target->expression->is_assignment(); };
    if (must_check || std::ranges::any_of(targets_, assigns)) graph_.set_checked();
  }

  const GraphKey& key() const { return graph_.key(); }

  void run(TensorContext& context) {
    if (targets_.empty()) return;
    std::vector<DeviceArrayPtr> inputs;
    for (const Expression* leaf : graph_.leaves()) {
      if (!inputs.emplace_back(leaf->stored)) refuse_placeholder();
    }
    if (key().is_checked) check_indices(context, graph_);
    const std::vector<DeviceArrayPtr> results =
        key().outputs.empty() ? std::vector<DeviceArrayPtr>{} : context.run(key(), inputs);
    const int64_t epoch = context.auto_realizer().note_stored(results);
    for (const Visit* visit : graph_.order()) {
      if (is_target_.contains(visit->expression))
        record_dependencies(*visit->expression, graph_, is_target_);
    }
    // Operands are released only at the end, as one target may hold the last reference to another.
    std::vector<Expressions> released;
    for (const Visit* target : targets_) {
      Expression& expression = *target->expression;
      const std::optional<size_t> output = graph_.add_output(target->value);
      expression.stored = output ? results[*output] : inputs[target->value->attributes().index];
      expression.epoch = epoch;
      expression.subgraph.reset();
      expression.part.reset();
      expression.replaces.reset();
      released.push_back(std::exchange(expression.operands, {}));
    }
  }

 private:
  using Visit = Lowering::Visit;

  void add_target(const Visit& visit) {
    if (!is_target_.insert(visit.expression).second) return;
    targets_.push_back(&visit);
    graph_.add_output(visit.value);
  }

  /// A survivor that stays pending keeps its operands alive. A target releases its operands.
  void find_survivors() {
    for (auto next = graph_.order().rbegin(); next != graph_.order().rend(); ++next) {
      const Expression* expression = (*next)->expression;
      if ((*next)->held_outside()) survivors_.insert(expression);
      if (!survivors_.contains(expression) || is_target_.contains(expression)) continue;
      for (const ExpressionPtr& operand : expression->operands) survivors_.insert(operand.get());
    }
  }

  void offer_donation(const Visit& target) {
    const Visit* old = graph_.find(target.expression->replaces.lock().get());
    if (old != nullptr && old->expression->can_donate(survivors_.contains(old->expression))) {
      graph_.donate(old->value, target.value);
    }
  }

  Lowering graph_;
  std::vector<const Visit*> targets_;  // The expressions that get a stored value.
  ExpressionSet is_target_;
  ExpressionSet survivors_;  // Expressions that can still be read after the run.
};

const Device& common_device(std::string_view op, const std::vector<Tensor>& tensors) {
  const Device& device = tensors.front().device();
  for (const Tensor& tensor : tensors) check_same_device(op, device, tensor.device());
  return device;
}

}  // namespace

void realize_checked(TensorContext& context, const Expressions& roots) {
  Evaluation(roots, /*must_check=*/true).run(context);
}

ir::Graph pending_graph(const std::vector<Tensor>& tensors) {
  const auto lock = TensorContext::of(common_device("explain", tensors)).lock();
  return Evaluation(expressions_of(tensors), /*must_check=*/false).key().to_graph();
}

}  // namespace detail

void realize(const std::vector<Tensor>& tensors) {
  if (tensors.empty()) return;
  detail::TensorContext& context =
      detail::TensorContext::of(detail::common_device("realize", tensors));
  if (detail::Capture::current() != nullptr) return;  // The whole step will be one plan.
  {
    const auto lock = context.lock();
    detail::Evaluation(detail::expressions_of(tensors), /*must_check=*/false).run(context);
  }
  detail::AutoRealizer::realize_if_due(tensors.front().device());
}

}  // namespace weft
