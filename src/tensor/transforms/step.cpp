#include "tensor/transforms/step.h"

#include <algorithm>

#include "base/error.h"
#include "tensor/dependencies.h"

namespace weft::detail {
namespace {

/// Kernels run in the order in which outputs need them. With the shallowest first, a layer is
/// updated as soon as its gradient is ready, and the backward pass frees memory as it goes.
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
  const std::deque<Capture::External>& externals = capture.externals();
  std::unordered_map<const Expression*, size_t> tensor_of;
  Expressions roots = results;
  for (size_t i = 0; i < externals.size(); ++i) {
    tensor_of[externals[i].placeholder.get()] = i;
    if (i >= argument_count)
      captured_.push_back({externals[i].tensor, externals[i].tensor->rebindings()});
    if (externals[i].is_assigned()) roots.push_back(externals[i].current);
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
  for (size_t i = 0; i < externals.size(); ++i) {
    if (!externals[i].is_assigned()) continue;
    const ir::Value& next = graph.find(externals[i].current.get())->value;
    assignments_.push_back({i, place_of(next)});
    if (const auto* old = graph.find(externals[i].placeholder.get()))
      graph.donate(old->value, next);
  }
  for (Expression* leaf : graph.leaves()) {
    if (!leaf->stored && !tensor_of.contains(leaf)) refuse_placeholder();
    sources_.push_back(leaf->stored ? Source{.constant = leaf->shared_from_this()}
                                    : Source{tensor_of[leaf]});
  }
  find_dependencies(results, graph);
  if (!assignments_.empty()) {
    index_check_.emplace(graph);
    graph.set_checked();
  }
  key_ = graph.key();
}

void Step::find_dependencies(const Expressions& results, const Lowering& graph) {
  std::unordered_set<size_t> assigned;
  for (const Assignment& assignment : assignments_) assigned.insert(assignment.tensor);
  for (const ExpressionPtr& result : results) {
    const ExpressionSet reached = gradient_reach(*result, {});
    std::vector<size_t>& inputs = dependencies_.emplace_back();
    for (size_t i = 0; i < sources_.size(); ++i) {
      if (sources_[i].constant || assigned.contains(sources_[i].tensor)) continue;
      if (reached.contains(graph.leaves()[i])) inputs.push_back(i);
    }
  }
}

bool Step::is_stale() const {
  return std::ranges::any_of(captured_, [](const Captured& captured) {
    const auto tensor = captured.tensor.lock();
    return !tensor || tensor->rebindings() != captured.rebindings;
  });
}

Step::States Step::tensors_for(const Tensors& arguments) const {
  States tensors;
  tensors.reserve(arguments.size() + captured_.size());
  for (const Tensor& argument : arguments) tensors.push_back(TensorState::shared(argument));
  for (const Captured& captured : captured_) tensors.push_back(captured.tensor.lock());
  if (std::ranges::count(tensors, nullptr) > 0) {
    fail(ErrorKind::InvalidArgument, "compile: a tensor that the function reads is gone");
  }
  return tensors;
}

/// The capture assumed that an assigned argument aliases no other tensor of the step.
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

const ExpressionPtr& Step::leaf_of(const Source& source, const States& tensors) const {
  return source.constant ? source.constant : tensors[source.tensor]->expression();
}

/// The plan's donations are fixed, so a donated value that is still needed is passed as a copy.
std::vector<DeviceArrayPtr> Step::inputs_from(const States& tensors) const {
  std::vector<DeviceArrayPtr> inputs(sources_.size());
  for (const ir::Donation& donation : key_.donations) {
    const ExpressionPtr& old = tensors[sources_[donation.input].tensor]->expression();
    if (old->can_donate(/*is_read_later=*/old.use_count() > 1)) continue;
    inputs[donation.input] = engine_of(*device_).share(old->stored);
  }
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (!inputs[i]) inputs[i] = leaf_of(sources_[i], tensors)->stored;
  }
  return inputs;
}

Tensors Step::run(const Tensors& arguments) {
  if (!device_) return {};
  const States tensors = tensors_for(arguments);
  check_aliases(tensors);
  AutoRealizer::realize_if_due(*device_);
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

  if (index_check_) {
    std::vector<Expression*> leaves;
    for (const Source& source : sources_) leaves.push_back(leaf_of(source, tensors).get());
    index_check_->run(context, leaves);
  }
  const std::vector<DeviceArrayPtr> inputs = inputs_from(tensors);
  if (!plan_ && !key_.outputs.empty()) plan_ = context.shared_plan_for(key_);
  const std::vector<DeviceArrayPtr> outputs =
      plan_ ? plan_->run(inputs, {}) : std::vector<DeviceArrayPtr>{};
  const auto value_at = [&](Place place) {
    return (place.is_input ? inputs : outputs)[place.index];
  };
  std::vector<DeviceArrayPtr> values;
  for (const Place place : results_) values.push_back(value_at(place));
  for (const Assignment& assignment : assignments_) values.push_back(value_at(assignment.value));
  const Expressions next = stored_expressions(*device_, values);

  Tensors results;
  for (size_t i = 0; i < results_.size(); ++i) {
    for (const size_t input : dependencies_[i])
      depend_on(*next[i], leaf_of(sources_[input], tensors));
    deduplicate(next[i]->dependencies);
    results.push_back(TensorState::make(next[i]));
  }
  for (size_t i = 0; i < assignments_.size(); ++i) {
    tensors[assignments_[i].tensor]->expression() = next[results_.size() + i];
  }
  return results;
}

}  // namespace weft::detail
