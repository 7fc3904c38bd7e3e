// Lowering turns expressions into one graph. Inputs are numbered in walk order, so the same ops on
// other data give the same graph.
#pragma once

#include <unordered_map>

#include "tensor/context.h"
#include "tensor/expression.h"

namespace weft::detail {

/// The device's TensorContext must be locked while a Lowering lives.
class Lowering {
 public:
  struct Visit {
    Expression* expression = nullptr;
    int64_t references = 0;        // All references to the expression.
    int64_t inner_references = 0;  // Those from walked expressions.
    ir::Value value;
    ir::Values parts;  // Replaces `value` for a bundle.

    bool held_outside() const { return references > inner_references; }
  };

  /// Lowers `root`, and all that is pending beneath it.
  const Visit& walk(const ExpressionPtr& root);
  /// Lowers and returns the pending value of each function whose gradients were walked.
  std::vector<const Visit*> walk_primals();

  /// Null if `expression` was not walked.
  const Visit* find(const Expression* expression) const;
  /// In topological order.
  const std::vector<const Visit*>& order() const { return order_; }
  /// What each Input stands for: a stored expression, or a placeholder.
  const std::vector<Expression*>& leaves() const { return leaves_; }

  /// Makes `value` an output of the graph, unless it is an Input, and returns the output's index.
  std::optional<size_t> add_output(const ir::Value& value);
  /// Lets an output overwrite an Input, unless either is claimed. Call after every `add_output`.
  bool donate(const ir::Value& input, const ir::Value& output);
  /// Says that no index is out of range.
  void set_checked() { key_.is_checked = true; }
  const GraphKey& key() const { return key_; }

 private:
  void lower(Visit& visit);

  std::unordered_map<const Expression*, Visit> visits_;
  std::vector<const Visit*> order_;
  std::vector<Expression*> leaves_;
  Expressions primals_;  // Held here, since bundles refer to their primals only weakly.
  GraphKey key_;
  ir::NodeMap<size_t> output_index_;
  ir::NodeSet claimed_;  // Inputs that are returned unchanged, and outputs that have a donor.
};

}  // namespace weft::detail
