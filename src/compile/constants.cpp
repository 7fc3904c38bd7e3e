#include "compile/constants.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "base/text.h"
#include "ir/rewrite.h"
#include "ops/ops.h"
#include "schedule/precision.h"

namespace weft::compile {
namespace {

using ir::Op;
using ir::Value;

double bytes_of(const Value& node) {
  return static_cast<double>(node->element_count().typical()) *
         static_cast<double>(size_of(node->dtype()));
}

class FoldChooser {
 public:
  explicit FoldChooser(const ir::Graph& graph)
      : order_(ir::topological_order(graph.outputs)), users_(ir::find_users(order_)) {
    for (const Value& node : order_) {
      double& bytes = weight_bytes_[node.get()];
      if (node->op() == Op::Weight) bytes = bytes_of(node);
      all_weight_bytes_ += bytes;
      for (const Value& input : node->inputs()) bytes += weight_bytes_[input.get()];
    }
    for (const Value& output : graph.outputs) needed_at_run_.insert(output.get());
  }

  /// What a run will find in memory: the nodes to fold, and the weights that it reads as they are.
  ir::NodeSet choose() {
    ir::NodeSet chosen;
    for (auto node = order_.rbegin(); node != order_.rend(); ++node) {
      if (!needed_at_run_.contains(node->get())) continue;
      if ((*node)->op() == Op::Weight || is_worth_folding(*node)) {
        chosen.insert(node->get());
      } else {
        for (const Value& input : (*node)->inputs()) needed_at_run_.insert(input.get());
      }
    }
    return chosen;
  }

 private:
  /// Packing holds a weight twice for a moment. A matrix is read well in either direction, so one
  /// that would set the peak of memory is left as it is.
  bool is_dominant_matrix(const Value& weight) const {
    constexpr double kLargeBytes = 32 << 20;
    return weight->rank() == 2 && bytes_of(weight) > std::max(kLargeBytes, all_weight_bytes_ / 4);
  }

  /// Whether the node is a view of something that lies in memory in any case.
  bool views_stored_value(const Value& node) {
    const Value* source = &node;
    bool has_other_users = false;
    while (ir::is_view((*source)->op()) && (*source)->op() != Op::Concat) {
      source = &(*source)->input();
      has_other_users = has_other_users || users_[source->get()].size() > 1;
    }
    if (source == &node) return false;
    if ((*source)->op() != Op::Weight) return (*source)->op() == Op::Materialise;
    return has_other_users || is_dominant_matrix(*source);
  }

  bool is_worth_folding(const Value& node) {
    constexpr double kSmallBytes = 65536;
    constexpr double kLargestGrowth = 1.25;
    const Op op = node->op();
    const double weights = weight_bytes_[node.get()];
    if (!node->known_at_load() || weights == 0) return false;
    if (op == Op::Reshape || op == Op::Expand) return false;
    return bytes_of(node) <= std::max(weights * kLargestGrowth, kSmallBytes) &&
           !views_stored_value(node);
  }

  ir::Values order_;
  ir::NodeMap<ir::Values> users_;
  ir::NodeMap<double> weight_bytes_;
  double all_weight_bytes_ = 0;
  ir::NodeSet needed_at_run_;
};

Fold rounded_to_half(const Value& value, const ir::Sources& sources) {
  constexpr double kRoundsToInfinity = 65520;
  const Value size = ops::apply(Op::Abs, {value});
  const Value overflows =
      ops::apply(Op::And, {ops::less_equal(ir::full_like(size, kRoundsToInfinity), size),
                           ops::less(size, ir::full_like(size, HUGE_VAL))});
  // A gather is the one op that can fail, so the check rides in the cast's own kernel.
  const Value one =
      ir::gather(ir::full({1}, Scalar(1).to(value->dtype())), ir::cast(overflows, DType::I32), 0);
  const ir::Sources::Names& names = sources.of(*value);
  return {ir::cast(ops::mul(value, one), DType::F16), one,
          fmt::format("{}a weight of {} has an element too large for float16; use precision f32",
                      names.empty() ? "" : join(names, ", ") + ": ", ir::type_of(value))};
}

}  // namespace

ir::Graph fold_constants(const ir::Graph& graph, Precision precision, std::vector<Fold>& folds) {
  const ir::NodeSet chosen = FoldChooser(graph).choose();
  const ir::NodeSet roundable = precision == Precision::F16
                                    ? schedule::find_roundable(ir::topological_order(graph.outputs))
                                    : ir::NodeSet{};
  return ir::transform(graph, [&](const Value& original, const Value& rebuilt) {
    const bool rounds = roundable.contains(original.get());
    if (!chosen.contains(original.get()) || (original->op() == Op::Weight && !rounds)) {
      return rebuilt;
    }
    folds.push_back(rounds ? rounded_to_half(original, graph.sources) : Fold{original});
    const Value leaf = ir::Node::make(Op::Folded, folds.back().value->dtype(), original->shape(),
                                      {}, {.index = std::ssize(folds) - 1});
    return ir::cast(leaf, original->dtype());
  });
}

}  // namespace weft::compile
