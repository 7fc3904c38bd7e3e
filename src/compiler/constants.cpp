#include "compiler/constants.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "base/text.h"
#include "compiler/schedule/precision.h"
#include "graph/ir/rewrite.h"
#include "graph/ops/ops.h"

namespace weft::compiler {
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
      for (const Value& input : node->inputs()) {
        if (!input->property<ir::StoredForm>().is_final) bytes += weight_bytes_[input.get()];
      }
      bytes = std::min(bytes, all_weight_bytes_);  // The sum counts a weight once for each path.
      if (node->known_at_load()) spare_edges_ += 2 * std::ssize(node->inputs());
    }
    for (const Value& node : order_) {
      if (ir::is_view(node->op()) && node->op() != Op::Concat) note_view(node);
    }
    for (const Value& output : graph.outputs) needed_at_run_.insert(output.get());
  }

  /// The nodes that a run loads from memory: those to fold, and the weights that it reads
  /// unchanged.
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
  /// Repacking briefly holds a weight twice. Kernels read a matrix well in either direction, so a
  /// matrix that would set the peak memory is not repacked.
  bool is_dominant_matrix(const Value& weight) const {
    constexpr double kLargeBytes = 32 << 20;
    return weight->rank() == 2 && bytes_of(weight) > std::max(kLargeBytes, all_weight_bytes_ / 4);
  }

  /// Whether a view of `input` reads a value that is in memory even if the view is not folded.
  bool shows_stored_value(const Value& input) {
    if (input->op() == Op::Materialise || views_of_stored_.contains(input.get())) return true;
    const bool is_weight = input->op() == Op::Weight;
    if (!is_weight && !views_of_weights_.contains(input.get())) return false;
    return users_[input.get()].size() > 1 || (is_weight && is_dominant_matrix(input));
  }

  void note_view(const Value& view) {
    const Value& input = view->input();
    if (shows_stored_value(input)) views_of_stored_.insert(view.get());
    if (input->op() == Op::Weight || views_of_weights_.contains(input.get())) {
      views_of_weights_.insert(view.get());
    }
  }

  bool is_worth_folding(const Value& node) {
    constexpr double kSmallBytes = 65536;
    constexpr double kLargestGrowth = 1.25;
    if (node->known_at_load() && node->property<ir::StoredForm>().is_final) return true;
    const Op op = node->op();
    const double weights = weight_bytes_[node.get()];
    // What comes from coordinates alone is cheaper to compute than to load, unless it is stored
    // anyway.
    if (!node->known_at_load() || (weights == 0 && op != Op::Materialise)) return false;
    if (op == Op::Reshape || op == Op::Expand) return false;
    return bytes_of(node) <= std::max(weights * kLargestGrowth, kSmallBytes) &&
           !views_of_stored_.contains(node.get()) && can_afford_subgraph(node);
  }

  /// Each folded subgraph is evaluated from the weights, so folding every link of a chain would
  /// take quadratic time. Small subgraphs are free; the large ones together may do all the work
  /// twice.
  bool can_afford_subgraph(const Value& node) {
    constexpr int64_t kSmallSubgraph = 64;
    int64_t left = spare_edges_ + kSmallSubgraph;
    ir::NodeSet seen;
    for (std::vector<const ir::Node*> pending{node.get()}; !pending.empty() && left >= 0;) {
      const ir::Node* next = pending.back();
      pending.pop_back();
      if (!seen.insert(next).second) continue;
      left -= std::ssize(next->inputs());
      for (const Value& input : next->inputs()) pending.push_back(input.get());
    }
    spare_edges_ = std::clamp<int64_t>(left, 0, spare_edges_);
    return left >= 0;
  }

  ir::Values order_;
  ir::NodeMap<ir::Values> users_;
  ir::NodeMap<double> weight_bytes_;
  double all_weight_bytes_ = 0;
  ir::NodeSet views_of_weights_;
  ir::NodeSet views_of_stored_;
  ir::NodeSet needed_at_run_;
  int64_t spare_edges_ = 0;
};

Fold rounded_to_half(const Value& original, const ir::Sources& sources) {
  // The result is stored, so a float32 copy need not be.
  const Value& value = original->op() == Op::Materialise ? original->input() : original;
  const Value size = ops::apply(Op::Abs, {value});
  const Value overflows =
      ops::apply(Op::And, {ops::less_equal(ir::full_like(size, schedule::kRoundsToInfinity), size),
                           ops::less(size, ir::full_like(size, HUGE_VAL))});
  // A gather is the one op that can fail, so it lets the check run in the cast's own kernel.
  const Value one =
      ir::gather(ir::full({1}, Scalar(1).to(value->dtype())), ir::cast(overflows, DType::I32), 0);
  const ir::Sources::Names& names = sources.of(*original);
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

}  // namespace weft::compiler
