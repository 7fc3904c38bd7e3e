#pragma once

#include <unordered_map>

#include "tensor/context.h"
#include "tensor/expression.h"

namespace weft::detail {

/// From expressions to one graph. Inputs are numbered as a walk meets them, so the same ops on
/// other data give the same graph. The device's TensorContext is locked while this lives.
class Lowering {
 public:
  struct Visit {
    Expression* expression = nullptr;
    int64_t references = 0;        // From anywhere.
    int64_t inner_references = 0;  // From the expressions that were walked.
    ir::Value value;
    ir::Values parts;  // In its place, for a bundle.

    bool held_outside() const { return references > inner_references; }
  };

  /// Lowers `root`, and all that is pending beneath it.
  const Visit& walk(const ExpressionPtr& root);
  /// Also lowers the pending value of each function whose gradients were walked, and gives those.
  std::vector<const Visit*> walk_primals();

  /// Null if it was not walked.
  const Visit* find(const Expression* expression) const;
  /// Each after its operands.
  const std::vector<const Visit*>& order() const { return order_; }
  /// What each Input stands for: a stored expression, or a placeholder.
  const std::vector<Expression*>& leaves() const { return leaves_; }

  /// Makes `value` an output of the graph, unless it is an Input, and gives its place among those.
  std::optional<size_t> add_output(const ir::Value& value);
  /// Lets an output overwrite an Input, unless either is spoken for. Follows every `add_output`.
  bool donate(const ir::Value& input, const ir::Value& output);
  /// Says that no index is out of range.
  void set_checked() { key_.is_checked = true; }
  const GraphKey& key() const { return key_; }

 private:
  void lower(Visit& visit);

  std::unordered_map<const Expression*, Visit> visits_;
  std::vector<const Visit*> order_;
  std::vector<Expression*> leaves_;
  Expressions primals_;  // Nothing else that was walked keeps them alive.
  GraphKey key_;
  ir::NodeMap<size_t> output_index_;
  ir::NodeSet spoken_for_;  // Inputs that are results as they are, and outputs with a donor.
};

}  // namespace weft::detail
