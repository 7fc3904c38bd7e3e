// A tape is differentiated as one graph, split only at users' backward rules and at device changes.
#include "tensor/transforms/pullback.h"

#include <weft/ops.h>

#include <algorithm>
#include <span>
#include <unordered_map>

#include "base/error.h"
#include "base/text.h"
#include "graph/ir/instantiate.h"
#include "graph/ir/primitives.h"
#include "graph/ops/gradient/gradient.h"
#include "tensor/context.h"

namespace weft::detail {
namespace {

/// The ops of consecutive tape entries as a graph. Every other value that they read is an Input.
class TapeGraph {
 public:
  explicit TapeGraph(std::span<const Tape::Entry> entries) {
    for (const Tape::Entry& entry : entries) {
      ir::Values operands;
      for (const ExpressionPtr& operand : entry.operands) operands.push_back(value_of(operand));
      const ir::Values results = ir::instantiate(entry.subgraphs, operands);
      for (size_t i = 0; i < results.size(); ++i) values_[entry.results[i].get()] = results[i];
    }
  }

  ir::Value value_of(const ExpressionPtr& x) {
    ir::Value& value = values_[x.get()];
    if (!value) value = new_leaf(x);
    return value;
  }

  ir::Value new_leaf(const ExpressionPtr& x) {
    leaves_.push_back(x);
    return ir::input(std::ssize(leaves_) - 1, x->dtype, to_dims(x->shape));
  }

  const Expressions& leaves() const { return leaves_; }

 private:
  std::unordered_map<const Expression*, ir::Value> values_;
  Expressions leaves_;
};

class BackwardWalk {
 public:
  explicit BackwardWalk(const Trace& trace) : primal_(trace.primal), varying_(trace.tracked) {}

  /// Validates and accumulates a user's cotangents. Errors call each of `values` a `what`.
  void receive(std::string_view who, std::string_view what, const Expressions& values,
               const Tensors& cotangents) {
    if (cotangents.size() != values.size()) {
      fail(ErrorKind::InvalidArgument, "{}: got {} cotangents for {} {}s", who, cotangents.size(),
           values.size(), what);
    }
    for (size_t i = 0; i < values.size(); ++i) {
      if (cotangents[i].is_null()) continue;
      check_same_device(who, values[i]->device, cotangents[i].device());
      if (cotangents[i].shape() != values[i]->shape) {
        fail(ErrorKind::InvalidArgument, "{}: {} {} has the shape {}, but its cotangent has {}",
             who, what, i, list_of(values[i]->shape), list_of(cotangents[i].shape()));
      }
      if (varies(values[i])) add(values[i], astype(cotangents[i], values[i]->dtype));
    }
  }

  void run(std::span<const Tape::Entry> entries) {
    while (!entries.empty()) {
      size_t begin = entries.size() - 1;
      if (entries.back().backward) {
        through_rule(entries.back());
      } else {
        const Device& device = entries.back().results.front()->device;
        const auto joins = [&](const Tape::Entry& entry) {
          return !entry.backward && entry.results.front()->device == device;
        };
        while (begin > 0 && joins(entries[begin - 1])) --begin;
        through_graph(entries.subspan(begin));
      }
      entries = entries.first(begin);
    }
  }

  Tensors cotangents_of(const Expressions& values) const {
    Tensors sums;
    for (const ExpressionPtr& x : values) {
      const auto found = received_.find(x.get());
      sums.push_back(found == received_.end() ? zeros(x->shape, x->dtype, x->device)
                                              : TensorState::make(found->second));
    }
    return sums;
  }

 private:
  bool varies(const ExpressionPtr& x) const {
    return is_float(x->dtype) && varying_.contains(x.get());
  }

  void add(const ExpressionPtr& to, const Tensor& cotangent) {
    ExpressionPtr& sum = received_[to.get()];
    const Tensor next = sum ? TensorState::make(sum) + cotangent : cotangent;
    sum = TensorState::expression_of(next);
  }

  void through_rule(const Tape::Entry& entry) {
    const auto is_reached = [&](const ExpressionPtr& x) { return received_.contains(x.get()); };
    if (std::ranges::none_of(entry.results, is_reached)) return;
    receive("custom_gradient", "input", entry.operands,
            entry.backward(tensors_of(entry.operands), tensors_of(entry.results),
                           cotangents_of(entry.results)));
  }

  void through_graph(std::span<const Tape::Entry> entries) {
    TapeGraph graph(entries);
    Expressions sources = graph.leaves();
    std::erase_if(sources, [&](const ExpressionPtr& x) { return !varying_.contains(x.get()); });
    ir::Values variables;
    for (const ExpressionPtr& x : sources) variables.push_back(graph.value_of(x));

    ir::Values outputs;
    ir::Values seeds;
    for (const Tape::Entry& entry : entries) {
      for (const ExpressionPtr& x : entry.results) {
        const auto found = received_.find(x.get());
        if (found == received_.end()) continue;
        outputs.push_back(graph.value_of(x));
        // An Input of its own: the graph may also compute, or read, the same expression.
        seeds.push_back(graph.new_leaf(found->second));
      }
    }

    const ir::Values gradients = ops::gradient::backpropagate(outputs, seeds, variables);
    ir::Values subgraphs = gradients;
    std::erase(subgraphs, nullptr);
    const Tensors shares = derive_all(graph.leaves().front()->device, graph.leaves(), subgraphs);
    if (!shares.empty()) mark_as_gradients(*TensorState::expression_of(shares.front()));
    for (size_t i = 0, next = 0; i < sources.size(); ++i) {
      if (gradients[i]) add(sources[i], shares[next++]);
    }
  }

  void mark_as_gradients(const Expression& part) const {
    const auto lock = TensorContext::of(part.device).lock();
    if (part.stored) return;
    Expression& bundle = *part.operands.front();
    bundle.is_state = true;
    if (const auto primal = primal_.lock(); primal && primal->device == part.device) {
      bundle.primal = primal;
    }
  }

  std::weak_ptr<Expression> primal_;
  const ExpressionSet& varying_;
  std::unordered_map<const Expression*, ExpressionPtr> received_;
};

}  // namespace

Tensors pull_back(const Trace& trace, const Tensors& cotangents) {
  BackwardWalk walk(trace);
  walk.receive("vjp", "output", trace.outputs, cotangents);
  walk.run(trace.entries);
  return walk.cotangents_of(trace.variables);
}

}  // namespace weft::detail
