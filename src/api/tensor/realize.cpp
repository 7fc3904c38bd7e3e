// From pending expressions to one graph, and from its results back.
#include <algorithm>
#include <unordered_map>

#include "api/tensor/context.h"
#include "api/tensor/expression.h"
#include "ir/primitives.h"

namespace weft {
namespace api {
namespace {

/// `recipe` with `operands` in place of its Inputs.
ir::Value instantiate(const ir::Value& recipe, const ir::Values& operands) {
  ir::NodeMap<ir::Value> copies;
  for (const ir::Value& node : ir::topological_order({recipe})) {
    if (node->op() == ir::Op::Input) {
      copies[node.get()] = operands.at(node->attributes().index);
      continue;
    }
    ir::Values inputs;
    for (const ir::Value& input : node->inputs()) inputs.push_back(copies.at(input.get()));
    copies[node.get()] = ir::with_inputs(node, std::move(inputs));
  }
  return copies.at(recipe.get());
}

/// The work of realizing some tensors. Inputs are numbered as a walk meets them, so the same ops on
/// other data give the same graph. The device's TensorContext is locked while this lives.
class Evaluation {
 public:
  explicit Evaluation(const std::vector<Tensor>& tensors) {
    for (const Tensor& tensor : tensors) {
      if (const ExpressionPtr& root = TensorState::expression_of(tensor); !root->stored) {
        walk(root);
        add_target(visit_of(root));
      }
    }
    // Left pending, state that a loop updates and reads would be computed anew on every turn.
    for (Visit* visit : order_) {
      if (!visit->expression->replaces.expired() && visit->held_outside()) add_target(*visit);
    }
    find_survivors();
    for (const Visit* target : targets_) offer_donation(*target);
  }

  const GraphKey& key() const { return key_; }

  void run(TensorContext& context) {
    const std::vector<Stored> results =
        key_.outputs.empty() ? std::vector<Stored>{} : context.plan_for(key_).run(inputs_, {});
    // Kept to the end, as one target may be all that holds another.
    std::vector<std::vector<ExpressionPtr>> released;
    for (const Visit* target : targets_) {
      Expression& expression = *target->expression;
      expression.stored = is_input(target->value) ? inputs_[target->value->attributes().index]
                                                  : results[output_index_.at(target->value.get())];
      expression.recipe.reset();
      expression.replaces.reset();
      released.push_back(std::exchange(expression.operands, {}));
    }
  }

 private:
  struct Visit {
    Expression* expression = nullptr;
    int64_t references = 0;        // From anywhere.
    int64_t inner_references = 0;  // From the expressions of this evaluation.
    ir::Value value;
    bool target = false;
    bool survives = false;  // Something can still read it after the evaluation.

    bool held_outside() const { return references > inner_references; }
  };

  static bool is_input(const ir::Value& value) { return value->op() == ir::Op::Input; }

  Visit& visit_of(const ExpressionPtr& expression) { return visits_.at(expression.get()); }

  void walk(const ExpressionPtr& root) {
    std::vector<std::pair<Visit*, size_t>> stack;  // An expression, and its next operand to visit.
    const auto enter = [&](const ExpressionPtr& expression) -> Visit& {
      const auto [entry, is_new] =
          visits_.try_emplace(expression.get(), Visit{expression.get(), expression.use_count()});
      if (is_new) stack.emplace_back(&entry->second, 0);
      return entry->second;
    };
    enter(root);
    while (!stack.empty()) {
      Visit& visit = *stack.back().first;
      const size_t next = stack.back().second++;
      if (next < visit.expression->operands.size()) {
        ++enter(visit.expression->operands[next]).inner_references;
      } else {
        visit.value = lower(*visit.expression);
        order_.push_back(&visit);
        stack.pop_back();
      }
    }
  }

  ir::Value lower(const Expression& expression) {
    if (expression.stored) {
      inputs_.push_back(expression.stored);
      return ir::input(std::ssize(inputs_) - 1, expression.dtype, to_dims(expression.shape));
    }
    ir::Values operands;
    for (const ExpressionPtr& operand : expression.operands) {
      operands.push_back(visit_of(operand).value);
    }
    ir::Value value = instantiate(expression.recipe, operands);
    if (!expression.label.empty()) key_.labels.emplace_back(value, expression.label);
    return value;
  }

  void add_target(Visit& visit) {
    if (std::exchange(visit.target, true)) return;
    targets_.push_back(&visit);
    if (is_input(visit.value)) {
      aliased_inputs_.insert(visit.value.get());
    } else if (output_index_.try_emplace(visit.value.get(), key_.outputs.size()).second) {
      key_.outputs.push_back(visit.value);
    }
  }

  /// A survivor that stays pending keeps its operands alive. A target lets them go.
  void find_survivors() {
    for (auto next = order_.rbegin(); next != order_.rend(); ++next) {
      Visit& visit = **next;
      visit.survives = visit.survives || visit.held_outside();
      if (!visit.survives || visit.target) continue;
      for (const ExpressionPtr& operand : visit.expression->operands) {
        visit_of(operand).survives = true;
      }
    }
  }

  void offer_donation(const Visit& target) {
    const auto found = visits_.find(target.expression->replaces.lock().get());
    if (found == visits_.end() || is_input(target.value)) return;
    const Visit& old = found->second;
    constexpr int kOwnHolders = 2;  // The old expression, and `inputs_`.
    if (old.survives || aliased_inputs_.contains(old.value.get()) ||
        old.expression->stored.use_count() > kOwnHolders) {
      return;
    }
    const size_t output = output_index_.at(target.value.get());
    if (donated_outputs_.insert(target.value.get()).second) {
      key_.donations.push_back({old.value->attributes().index, output});
    }
  }

  std::unordered_map<const Expression*, Visit> visits_;
  std::vector<Visit*> order_;    // Each after its operands.
  std::vector<Visit*> targets_;  // Those that get a stored value.
  std::vector<Stored> inputs_;
  GraphKey key_;
  ir::NodeMap<size_t> output_index_;
  ir::NodeSet aliased_inputs_;  // Those that a target takes as they are.
  ir::NodeSet donated_outputs_;
};

const Device& common_device(std::string_view op, const std::vector<Tensor>& tensors) {
  const Device& device = tensors.front().device();
  for (const Tensor& tensor : tensors) check_same_device(op, device, tensor.device());
  return device;
}

}  // namespace

ir::Graph pending_graph(const std::vector<Tensor>& tensors) {
  const auto lock = TensorContext::of(tensors.front().device()).lock();
  return Evaluation(tensors).key().to_graph();
}

}  // namespace api

void realize(const std::vector<Tensor>& tensors) {
  if (tensors.empty()) return;
  api::TensorContext& context = api::TensorContext::of(api::common_device("realize", tensors));
  const auto lock = context.lock();
  api::Evaluation(tensors).run(context);
}

Explanation explain(const std::vector<Tensor>& tensors, const ExplainOptions& options) {
  if (tensors.empty()) return {};
  const Device& device = api::common_device("explain", tensors);
  return api::explain(api::pending_graph(tensors), api::Engine::of(device), {}, options);
}

}  // namespace weft
