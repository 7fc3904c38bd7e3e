// What the flash attention kernels share: a workgroup for each block of one head's queries, and the
// masking and scoring that do not depend on how threads share the block.
#pragma once

#include "compiler/codegen/templates.h"
#include "graph/ops/attention.h"

namespace weft::codegen {

/// Queries are numbered from the first of the workgroup's block.
class AttentionWorkgroup {
 public:
  AttentionWorkgroup(const Context& context, int queries, int threads);

  const Dim& thread() const { return thread_; }

  /// These three return zero out of bounds.
  Expr read_queries(const Dim& query, const Dim& feature) const;
  Expr read_keys(const Dim& key, const Dim& feature) const;
  Expr read_values(const Dim& key, const Dim& feature) const;

  /// The scores of a query and the four keys from `first_key` on, given their dot products.
  Expr scores(const Dim& query, const Dim& first_key, const Expr& products) const;
  /// Whether any of the same four keys can have weight, given the row's highest score so far.
  Expr may_attend(const Dim& query, const Dim& first_key, const Expr& row_max) const;

  /// Loops over the blocks of keys. `prefetch` runs for each of them. `visit` is skipped if no
  /// thread `needs` the block: that is, if it is masked for all of the workgroup's queries, by a
  /// causal mask, by padding or by a sliding window.
  struct BlockSteps {
    std::function<Expr(const Dim& first_key)> needs;
    std::function<void(const Dim& first_key)> visit;
    std::function<void(const Dim& first_key)> prefetch = [](const Dim& /*first_key*/) {};
  };
  void for_each_block(int keys, const BlockSteps& steps) const;

  /// Hands the writer a vector of weighted sums, divided by the row's total weight.
  void prepare(const Dim& query, const Dim& feature_quad, const Expr& sums,
               const Expr& total) const;
  void flush() const { context_.writer.flush(); }

 private:
  Expr read(const ir::Value& matrix, const Dim& row, const Dim& column,
            const Scalar& outside = 0.0F) const;

  const Context& context_;
  Builder& builder_;
  const ir::Node& node_;
  ops::Attention parts_;
  Dims batch_;
  Dim first_query_;
  Dim thread_;
};

using Combiner = Expr (*)(const kernel::Operand&, const kernel::Operand&);

inline Expr reduce_lanes(Combiner combine, const Expr& x) {
  return combine(combine(x[0], x[1]), combine(x[2], x[3]));
}

}  // namespace weft::codegen
