#include "compiler/schedule/precision.h"

#include <algorithm>
#include <ranges>

#include "compiler/schedule/texels.h"
#include "compiler/select/choice.h"
#include "graph/ir/primitives.h"

namespace weft::schedule {
namespace {

const Value& without_views(const Value& value) {
  const Value* source = &value;
  while (ir::is_view((*source)->op()) && (*source)->op() != Op::Concat) {
    source = &(*source)->input();
  }
  return *source;
}

bool is_maximum(const ir::Node& node) {
  return node.op() == Op::Reduce && node.attributes().combiner == Op::Max;
}

bool is_max_pool(const ir::Node& node) {
  return is_maximum(node) && node.input()->op() == Op::Window;
}

/// The operands of a matmul that is spelled as a sum of products, as GEMV and depthwise convolution
/// are. Both vary along the sum, and one is reused for other results.
ir::Values operands_of_sum(const ir::Node& sum) {
  const Value& terms = without_views(sum.input());
  if (sum.attributes().combiner != Op::Add || terms->op() != Op::Mul) return {};
  const Value left = ir::unbroadcast(terms->input(0));
  const Value right = ir::unbroadcast(terms->input(1));
  if (left->shape() == right->shape()) return {};
  // A sum that was cut into parts has other axes than its terms.
  const std::vector<int>& axes = sum.attributes().axes;
  Dim shared = 1;
  for (const int axis : terms == sum.input() ? axes : axis_range(0, terms->rank())) {
    if (left->dim(axis) == right->dim(axis)) shared = shared * left->dim(axis);
  }
  const bool is_deep =
      selection::is_deep_enough_to_round(shared) &&
      selection::is_deep_enough_to_round(product(pick(sum.input()->shape(), axes)));
  return is_deep ? terms->inputs() : ir::Values{};
}

/// The inputs that the node tolerates in float16.
ir::Values tolerated_inputs(const ir::Node& node) {
  switch (node.op()) {
    case Op::MatMul:
      // GEMV gains nothing from halves, and its vector need not be normalised.
      if (std::holds_alternative<selection::GemvTiling>(selection::choice_of(node).kernel))
        return {};
      if (node.inputs().size() > 2) return {node.input()};  // The others are quantised weights.
      return selection::is_deep_enough_to_round(node.input()->dim(-1)) ? node.inputs()
                                                                       : ir::Values{};
    case Op::Attention: return {node.input(0), node.input(1), node.input(2)};
    case Op::Reduce: return operands_of_sum(node);
    case Op::Gather: {
      const Value& table = node.input();
      const Dim row = product(std::span(table->shape()).subspan(node.axis() + 1));
      const bool is_fixed = table->known_at_load() && !node.known_at_load();
      return is_fixed && selection::is_deep_enough_to_round(row) ? ir::Values{table} : ir::Values{};
    }
    default: return {};
  }
}

/// The inputs that need float32's range, as masks and a softmax's scores do, or all its digits.
ir::Values sensitive_inputs(const ir::Node& node) {
  if (node.op() == Op::Attention) return {node.inputs().begin() + 3, node.inputs().end()};
  const bool takes_scores = is_maximum(node) && !is_max_pool(node);
  const bool takes_angles = node.op() == Op::Sin || node.op() == Op::Cos;
  return takes_scores || takes_angles ? node.inputs() : ir::Values{};
}

/// The nodes that `seeds` gives for any node, and all inputs of those that `spreads` holds for.
template <typename Seeds, typename Spreads>
ir::NodeSet spread_backwards(const ir::Values& order, const Seeds& seeds, const Spreads& spreads) {
  ir::NodeSet marked;
  for (const Value& node : std::views::reverse(order)) {
    const bool passes_on = marked.contains(node.get()) && spreads(*node);
    for (const Value& input : passes_on ? node->inputs() : seeds(*node)) marked.insert(input.get());
  }
  return marked;
}

/// The biased matmuls that are only summed into a roundable value, as a residual shortcut is.
ir::Values find_shortcuts(const ir::Values& order, const ir::NodeSet& roundable) {
  const auto sums_or_clips = [](const ir::Node& node) {
    return node.op() == Op::Add || node.op() == Op::Min || node.op() == Op::Max;
  };
  const auto seeds = [&](const ir::Node& node) {
    return roundable.contains(&node) && sums_or_clips(node) ? node.inputs() : ir::Values{};
  };
  const ir::NodeSet summands = spread_backwards(order, seeds, sums_or_clips);
  const auto is_deep_product = [](const Value& input) {
    const Value& source = without_views(input);
    return source->op() == Op::MatMul &&
           selection::is_deep_enough_to_round(source->input()->dim(-1));
  };
  ir::Values shortcuts;
  for (const Value& node : order) {
    if (summands.contains(node.get()) && node->op() == Op::Add && !node->known_at_load() &&
        std::ranges::count_if(node->inputs(), is_deep_product) == 1) {
      shortcuts.push_back(node);
    }
  }
  return shortcuts;
}

/// Threads that share a word of the result would have to store with atomics.
bool is_written_as_vectors(const Item& item, const Write& write, const Layouts& layouts) {
  const ir::Node& value = *write.value;
  if (item.kind == Kind::Map && item.outputs.size() == 1) {
    return value.element_count().divisible_by(kLanes) && !item.computes_doubles();
  }
  if (value.rank() == 0 || !value.dim(layouts.axis_order(value).back()).divisible_by(kLanes)) {
    return false;
  }
  if (item.kind == Kind::DeltaRule || item.kind == Kind::Scatter) return false;
  if (item.kind == Kind::MatMul) return item.domain.back().divisible_by(kLanes);
  return !write.per_row || has_vector_rows(*item.anchors.front(), layouts);
}

}  // namespace

ir::NodeSet find_roundable(const ir::Values& order) {
  // Rounding before a max pool gives the same result as rounding after it.
  ir::NodeSet roundable = spread_backwards(order, tolerated_inputs, [](const ir::Node& node) {
    return only_moves(node) || is_max_pool(node);
  });
  for (const Value& shortcut : find_shortcuts(order, roundable)) roundable.insert(shortcut.get());
  const ir::NodeSet sensitive = spread_backwards(order, sensitive_inputs, [](const ir::Node& node) {
    return only_moves(node) || ir::is_elementwise(node.op());
  });
  std::erase_if(roundable, [&](const ir::Node* node) {
    return node->dtype() != DType::F32 || sensitive.contains(node);
  });
  return roundable;
}

bool is_widening(const ir::Node& node) {
  return node.op() == Op::Cast && is_float(node.dtype()) && is_float(node.input()->dtype()) &&
         stored_size_of(node.input()->dtype()) < stored_size_of(node.dtype());
}

void narrow_intermediates(Schedule& schedule, const ir::NodeSet& roundable) {
  ir::NodeSet results;
  for (const Result& result : schedule.results) results.insert(result.holder.get());
  // A user's shader, like the caller, expects the types that the graph has.
  for (const Item& item : schedule.items) {
    if (item.kind == Kind::Rnn) results.insert(item.anchors.front().get());  // It is the state.
    if (item.kind != Kind::Custom) continue;
    for (const Value& input : item.inputs) results.insert(input.get());
    for (const Value& output : item.anchors) results.insert(output.get());
  }
  for (const Item& item : schedule.items) {
    for (const Write& write : item.outputs) {
      const ir::Node& value = *write.value;
      if (results.contains(&value)) continue;
      const bool was_widened = is_widening(value);
      if ((was_widened || roundable.contains(&value)) &&
          is_written_as_vectors(item, write, schedule.layouts)) {
        schedule.layouts.store_as(value, was_widened ? value.input()->dtype() : DType::F16);
      }
    }
  }
}

}  // namespace weft::schedule
