#include "api/transforms/step.h"

#include <algorithm>

#include "base/error.h"

namespace weft::api {
namespace {

/// Kernels run in the order in which outputs need them. With the shallowest first, a layer is
/// updated as soon as its gradient can be, and the backward pass lets go of memory as it goes.
ir::Values shallowest_first(ir::Values values) {
  ir::NodeMap<int> depths;
  for (const ir::Value& node : ir::topological_order(values)) {
    int depth = 0;
    for (const ir::Value& input : node->inputs()) depth = std::max(depth, depths[input.get()] + 1);
    depths[node.get()] = depth;
  }
  std::ranges::stable_sort(values, {}, [&](const ir::Value& x) { return depths[x.get()]; });
  return values;
}

}  // namespace

Step::Step(const Capture& capture, size_t argument_count, const Expressions& results)
    : argument_count_(argument_count) {
  const std::deque<Capture::Outer>& outers = capture.outers();
  std::unordered_map<const Expression*, size_t> tensor_of;
  Expressions roots = results;
  for (size_t i = 0; i < outers.size(); ++i) {
    tensor_of[outers[i].placeholder.get()] = i;
    if (i >= argument_count) captured_.emplace_back(outers[i].tensor);
    if (outers[i].is_assigned()) roots.push_back(outers[i].present);
  }
  if (roots.empty()) return;
  device_ = roots.front()->device;
  for (const ExpressionPtr& root : roots) check_same_device("compile", *device_, root->device);

  const auto lock = TensorContext::of(*device_).lock();
  Lowering graph;
  ir::Values values;
  for (const ExpressionPtr& root : roots) values.push_back(graph.walk(root).value);
  for (const ir::Value& value : shallowest_first(values)) graph.add_output(value);
  const auto place_of = [&](const ir::Value& value) {
    const std::optional<size_t> output = graph.add_output(value);
    return Place{!output, output.value_or(value->attributes().index)};
  };
  for (size_t i = 0; i < results.size(); ++i) results_.push_back(place_of(values[i]));
  for (size_t i = 0; i < outers.size(); ++i) {
    if (!outers[i].is_assigned()) continue;
    const ir::Value& next = graph.find(outers[i].present.get())->value;
    assignments_.push_back({i, place_of(next)});
    if (const auto* old = graph.find(outers[i].placeholder.get())) graph.donate(old->value, next);
  }
  for (const Expression* leaf : graph.leaves()) {
    if (!leaf->stored && !tensor_of.contains(leaf)) refuse_placeholder();
    sources_.push_back({leaf->stored ? 0 : tensor_of[leaf], leaf->stored});
  }
  key_ = graph.key();
}

bool Step::is_stale() const {
  return std::ranges::any_of(captured_, [](const auto& tensor) { return tensor.expired(); });
}

Step::States Step::tensors_for(const Tensors& arguments) const {
  States tensors;
  tensors.reserve(arguments.size() + captured_.size());
  for (const Tensor& argument : arguments) tensors.push_back(TensorState::shared(argument));
  for (const auto& tensor : captured_) tensors.push_back(tensor.lock());
  if (std::ranges::count(tensors, nullptr) > 0) {
    fail(ErrorKind::InvalidArgument, "compile: a tensor that the function reads is gone");
  }
  return tensors;
}

/// The capture took its arguments for tensors of their own.
void Step::check_aliases(const States& tensors) const {
  std::unordered_set<const TensorState*> read;
  std::unordered_set<const TensorState*> repeated;
  for (size_t i = 0; i < tensors.size(); ++i) {
    const TensorState* tensor = tensors[i].get();
    if (i < argument_count_ ? !read.insert(tensor).second : read.contains(tensor)) {
      repeated.insert(tensor);
    }
  }
  for (const Assignment& assignment : assignments_) {
    if (!repeated.contains(tensors[assignment.tensor].get())) continue;
    fail(ErrorKind::InvalidArgument,
         "compile: the function assigns a tensor that is an argument, and that it also reaches in "
         "another way");
  }
}

/// The plan's donations are fixed, so it gets a copy of whatever is still needed.
std::vector<Stored> Step::inputs_from(const States& tensors) const {
  std::vector<Stored> inputs(sources_.size());
  for (const ir::Donation& donation : key_.donations) {
    const ExpressionPtr& old = tensors[sources_[donation.input].tensor]->expression();
    if (old->can_give_up_memory(/*is_read_later=*/old.use_count() > 1)) continue;
    inputs[donation.input] = Engine::of(*device_).share(old->stored);
  }
  for (size_t i = 0; i < inputs.size(); ++i) {
    const auto& [tensor, constant] = sources_[i];
    if (!inputs[i]) inputs[i] = constant ? constant : tensors[tensor]->expression()->stored;
  }
  return inputs;
}

Tensors Step::run(const Tensors& arguments) {
  if (!device_) return {};
  const States tensors = tensors_for(arguments);
  check_aliases(tensors);
  TensorContext& context = TensorContext::of(*device_);
  auto lock = context.lock();
  Tensors pending;
  for (const Source& source : sources_) {
    if (source.constant || tensors[source.tensor]->expression()->stored) continue;
    pending.push_back(TensorState::handle(tensors[source.tensor]));
  }
  if (!pending.empty()) {
    lock.unlock();
    realize(pending);
    lock.lock();
  }

  const std::vector<Stored> inputs = inputs_from(tensors);
  if (!plan_ && !key_.outputs.empty()) plan_ = context.prepare(key_);
  const std::vector<Stored> outputs = plan_ ? plan_->run(inputs, {}) : std::vector<Stored>{};
  const auto value_at = [&](Place place) {
    return (place.is_input ? inputs : outputs)[place.index];
  };
  for (const auto& [tensor, place] : assignments_) {
    ExpressionPtr& expression = tensors[tensor]->expression();
    if (expression.use_count() > 1 || !expression->stored) {
      expression = std::make_shared<Expression>(*device_, expression->dtype, expression->shape);
    }
    expression->stored = value_at(place);
  }
  Tensors results;
  for (const Place place : results_) results.push_back(make_tensor(*device_, value_at(place)));
  return results;
}

Explanation Step::explain(const ExplainOptions& options) const {
  if (!device_) return {};
  const Engine& engine = Engine::of(*device_);
  return api::explain(key_.to_graph(), engine.target(), {}, options, {.winners = engine.winners()});
}

}  // namespace weft::api
