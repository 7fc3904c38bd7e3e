#pragma once

#include "compiler/codegen/templates.h"
#include "graph/ops/attention.h"

namespace weft::codegen {

/// What every attention kernel starts from: a workgroup for each block of one head's queries, and
/// the arithmetic that does not depend on how threads share it. Queries count from the block's
/// first.
class AttentionFrame {
 public:
  AttentionFrame(const Context& context, int queries, int threads);

  const Dim& thread() const { return thread_; }

  /// These are zero beyond the edges.
  kernel::Expr read_queries(const Dim& query, const Dim& feature) const;
  kernel::Expr read_keys(const Dim& key, const Dim& feature) const;
  kernel::Expr read_values(const Dim& key, const Dim& feature) const;

  /// The scores of a query and the four keys from `first_key` on, given their dot products.
  kernel::Expr scores(const Dim& query, const Dim& first_key, const kernel::Expr& products) const;
  /// Whether any of those keys can have weight, in a row whose highest score so far is `peak`.
  kernel::Expr may_attend(const Dim& query, const Dim& first_key, const kernel::Expr& peak) const;

  /// Loops over the blocks of keys. `prefetch` runs for each of them. `visit` is skipped where no
  /// thread `needs` the block, since it is masked for all queries here, whether by a causal mask,
  /// by padding or by a sliding window.
  struct BlockSteps {
    std::function<kernel::Expr(const Dim& first_key)> needs;
    std::function<void(const Dim& first_key)> visit;
    std::function<void(const Dim& first_key)> prefetch = [](const Dim& /*first_key*/) {};
  };
  void for_each_block(int keys, const BlockSteps& steps) const;

  /// Hands the writer a vector of weighted sums, divided by the row's total weight.
  void prepare(const Dim& query, const Dim& feature_quad, const kernel::Expr& sums,
               const kernel::Expr& total) const;

 private:
  kernel::Expr read(const ir::Value& matrix, const Dim& row, const Dim& column,
                    const Scalar& outside = 0.0F) const;

  const Context& context_;
  kernel::Builder& builder_;
  const ir::Node& node_;
  ops::Attention parts_;
  Dims batch_;
  Dim first_query_;
  Dim thread_;
};

using Fold = kernel::Expr (*)(const kernel::Operand&, const kernel::Operand&);

inline kernel::Expr fold_lanes(Fold fold, const kernel::Expr& x) {
  return fold(fold(x[0], x[1]), fold(x[2], x[3]));
}

}  // namespace weft::codegen
