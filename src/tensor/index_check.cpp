#include "tensor/index_check.h"

#include <algorithm>
#include <map>

#include "base/error.h"
#include "compiler/index_checks.h"
#include "graph/ir/instantiate.h"
#include "graph/ir/rewrite.h"
#include "graph/ops/ops.h"

namespace weft::detail {
namespace {

ir::Values own_gathers(const Expression& expression) {
  return compiler::fallible_gathers(expression.subgraph ? ir::Values{expression.subgraph}
                                                        : expression.parts);
}

int64_t extent_of(const ir::Value& gather) {
  return decide_value(gather->input(0)->dim(gather->axis()));
}

/// Undoes cross_entropy's shift of negative labels out of range, so that an error shows the user's
/// own label.
ir::Value as_given(const ir::Value& indices, int64_t extent) {
  if (indices->op() != ir::Op::Select || indices->dtype() != DType::I64) return indices;
  const ir::Value& labels = indices->input(2);
  return indices == ops::where(ops::less(labels, 0), ops::sub(labels, extent), labels) ? labels
                                                                                       : indices;
}

void confirm_stored(Expression& leaf) {
  if (!leaf.is_checked) engine_of(leaf.device).confirm(leaf.stored);
  leaf.is_checked = true;
}

}  // namespace

IndexCheck::IndexCheck(const Lowering& graph) {
  const ir::Sources labels = GraphKey{.labels = graph.key().labels}.to_graph().sources;
  std::map<std::pair<const ir::Node*, int64_t>, size_t> places;
  for (const Lowering::Visit* visit : graph.order()) {
    const Expression& expression = *visit->expression;
    if (expression.is_checked) continue;
    ir::Values operands;
    for (const ExpressionPtr& x : expression.operands)
      operands.push_back(graph.find(x.get())->value);
    for (const ir::Value& gather : ir::instantiate(own_gathers(expression), operands)) {
      const ir::Value& indices = gather->input(1);
      const int64_t extent = extent_of(gather);
      if (Interval{-extent, extent - 1}.contains(indices->range())) continue;
      const auto [place, is_new] = places.try_emplace({indices.get(), extent}, gathers_.size());
      if (is_new) {
        gathers_.push_back(ir::gather(ir::iota({extent}, 0, DType::I64), indices, 0));
        messages_.emplace_back();
      }
      // A gradient reuses its function's indices, but has no op name for the message.
      if (!is_new && expression.op.empty()) continue;
      messages_[place->second] = (expression.op.empty() ? "" : expression.op + ": ") +
                                 compiler::fault_message(gather, labels);
    }
  }
  if (gathers_.empty()) return;
  std::ranges::reverse(gathers_);
  std::ranges::reverse(messages_);

  // Inputs are renumbered, so that the same indices get the same plan whatever else is pending.
  const auto renumber = [&](const ir::Value& original, const ir::Value& rebuilt) {
    if (original->op() != ir::Op::Input) return rebuilt;
    leaf_of_input_.push_back(original->attributes().index);
    return ir::input(std::ssize(leaf_of_input_) - 1, original->dtype(), original->shape());
  };
  gathers_ = ir::transform({gathers_}, renumber).outputs;
  integer_graph_ = ir::transform({gathers_}, [&](const ir::Value&, const ir::Value& node) {
    if (!is_float(node->dtype())) return node;
    return ir::input(std::ssize(leaf_of_input_), node->dtype(), node->shape());
  });
  fault_word_ = {.outputs = {compiler::fault_word(gathers_)}, .is_checked = true};
}

void IndexCheck::run(TensorContext& context, std::span<Expression* const> leaves) const {
  for (Expression* leaf : leaves) confirm_stored(*leaf);
  if (gathers_.empty() || is_proven(leaves)) return;
  std::vector<DeviceArrayPtr> inputs;
  for (const size_t leaf : leaf_of_input_) inputs.push_back(leaves[leaf]->stored);
  const DeviceArrayPtr word = context.plan_for(fault_word_).run(inputs, {}).front();
  const uint32_t number = context.engine().download(word).to_vector<uint32_t>().front();
  if (number > 0) report(number - 1, context, inputs);
}

bool IndexCheck::is_proven(std::span<Expression* const> leaves) const {
  const auto with_bounds = [&](const ir::Value& original, const ir::Value& rebuilt) {
    if (original->op() != ir::Op::Input || !is_integer(original->dtype())) return rebuilt;
    const std::optional<Interval>& bounds =
        leaves[leaf_of_input_[original->attributes().index]]->bounds;
    return bounds ? ops::minimum(ops::maximum(rebuilt, bounds->min), bounds->max) : rebuilt;
  };
  return compiler::fallible_gathers(ir::transform(integer_graph_, with_bounds).outputs).empty();
}

void IndexCheck::report(size_t gather, TensorContext& context,
                        std::span<const DeviceArrayPtr> inputs) const {
  const int64_t extent = extent_of(gathers_[gather]);
  const auto elements_of = [&](const ir::Value& x) {
    const DeviceArrayPtr value =
        x->op() == ir::Op::Input
            ? inputs[x->attributes().index]
            : context.shared_plan_for({.outputs = {x}, .is_checked = true})->run(inputs, {})[0];
    return context.engine().download(value).to_vector<int64_t>();
  };
  const ir::Value& indices = gathers_[gather]->input(1);
  const ir::Value given = as_given(indices, extent);
  const bool has_no_sign = is_unsigned(indices->dtype());
  const int64_t least = has_no_sign || given != indices ? 0 : -extent;
  for (const int64_t index : elements_of(given)) {
    if (index >= least && index < extent) continue;
    fail(ErrorKind::InvalidArgument, "{} (index {}, extent {})", messages_[gather],
         has_no_sign ? std::to_string(static_cast<uint64_t>(index)) : std::to_string(index),
         extent);
  }
  fail(ErrorKind::InvalidArgument, "{}", messages_[gather]);
}

void check_indices(TensorContext& context, const Lowering& graph) {
  IndexCheck(graph).run(context, graph.leaves());
  for (const Lowering::Visit* visit : graph.order()) visit->expression->is_checked = true;
}

void check_indices(const Expressions& roots) {
  if (roots.empty()) return;
  TensorContext& context = TensorContext::of(roots.front()->device);
  const auto lock = context.lock();
  // Most expressions have no indices, and lowering would walk all that is pending beneath them.
  Expressions unchecked;
  ExpressionSet seen;
  const auto add = [&](const ExpressionPtr& x) {
    if (x && !x->is_checked && seen.insert(x.get()).second) unchecked.push_back(x);
  };
  for (const ExpressionPtr& root : roots) add(root);
  bool has_indices = false;
  for (size_t i = 0; i < unchecked.size(); ++i) {
    const Expression& expression = *unchecked[i];
    if (expression.is_placeholder()) return;
    has_indices = has_indices || !own_gathers(expression).empty();
    for (const ExpressionPtr& operand : expression.operands) add(operand);
    add(expression.primal.lock());
  }
  if (has_indices) {
    Lowering graph;
    for (const ExpressionPtr& root : roots) graph.walk(root);
    graph.walk_primals();
    return check_indices(context, graph);
  }
  for (const ExpressionPtr& expression : unchecked) {
    if (expression->stored) confirm_stored(*expression);
  }
  for (const ExpressionPtr& expression : unchecked) expression->is_checked = true;
}

std::optional<Interval> index_bounds(const Array& array) {
  constexpr int64_t kMaxIndices = 1 << 18;  // For more, the device is quicker.
  if (array.size() == 0 || array.size() > kMaxIndices) return std::nullopt;
  const auto bounds_of = [](const auto& elements) {
    const auto [least, greatest] = std::ranges::minmax(elements);
    return Interval{least, greatest};
  };
  if (array.dtype() == DType::I64) return bounds_of(array.to_vector<int64_t>());
  if (array.dtype() == DType::I32) return bounds_of(array.to_vector<int32_t>());
  return std::nullopt;
}

}  // namespace weft::detail
