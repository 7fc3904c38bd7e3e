// What the flash attention kernels share: a workgroup for each block of one head's queries, and the
// masking and scoring that do not depend on how threads share the block.
#pragma once

#include "compiler/codegen/templates.h"
#include "graph/ops/attention.h"

namespace weft::codegen {

/// Queries are numbered from the first of the workgroup's block.
class AttentionWorkgroup {
 public:
  AttentionWorkgroup(const Context& context, int queries, int keys, int threads);

  const ops::Attention& parts() const { return parts_; }
  const Dim& thread() const { return thread_; }
  /// Which part of the keys the workgroup has, if they are split.
  const Dim& part() const { return part_; }

  /// These three return zero out of bounds.
  Expr read_queries(const Dim& query, const Dim& feature) const;
  Expr read_keys(const Dim& key, const Dim& feature) const;
  Expr read_values(const Dim& key, const Dim& feature) const;

  /// For a SlopeSum, and likewise zero out of bounds.
  Expr read_slope_operand(size_t side, const Dim& position, const Dim& feature) const;

  /// The dot products of a query with the four keys from `first_key` on.
  struct Quad {
    Dim query;
    Dim first_key;
    Expr products;
  };
  /// Scales and masks the products. The scale may be left to `weight`.
  Expr scores(const Quad& quad) const;
  /// The same for all of a thread's quads in the block that starts at `block`. No mask is read if
  /// the block is known to have none.
  std::vector<Expr> scores(const Dim& block, const std::vector<Quad>& quads) const;
  /// `exp(scores - maximum)`, for values that `scores` gave.
  Expr weight(const Expr& scores, const Expr& maximum) const;
  /// The weights of a WeightedSum. A SlopeSum gives the dot products of its slopes too.
  Expr summed_weight(const Quad& quad, const Expr& scores, const Expr& slope_products) const;

  /// The first key that `for_each_block` visits, if it visits any.
  Dim first_key() const { return first_block_ * keys_; }
  /// Loops over the blocks of keys, less those at either end that are masked for all of the
  /// workgroup's queries: by a causal mask, by padding or by a sliding window.
  void for_each_block(const std::function<void(const Dim& first_key)>& visit) const;

  /// Weighted sums, divided by their row's total weight.
  Expr average(const Expr& sums, const Expr& total) const;
  /// Hands the writer a vector of results.
  void prepare(const Dim& query, const Dim& feature_quad, const Expr& results) const;
  void flush() const { context_.writer.flush(); }

 private:
  Expr read(const ir::Value& matrix, const Dim& row, const Dim& column,
            const Scalar& outside = 0.0F) const;
  Expr read_mask(const ir::Value& mask, const Quad& quad, const Scalar& outside = 0.0F) const;
  Expr capped(const Expr& products) const;
  Dim part_count() const;
  void find_blocks(const Dim& query_block);

  const Context& context_;
  Builder& builder_;
  const ir::Node& node_;
  ops::Attention parts_;
  Dims batch_;
  Dim first_query_;
  Dim part_;
  Dim thread_;
  int keys_;  // In a block.
  /// Without masks, a row's maximum can be found before scaling, which saves a multiplication.
  bool defers_scale_;
  Dim first_block_;
  Dim block_count_;
  Dim first_masked_block_;
};

using Combiner = Expr (*)(const kernel::Operand&, const kernel::Operand&);

inline Expr reduce_lanes(Combiner combine, const Expr& x) {
  return combine(combine(x[0], x[1]), combine(x[2], x[3]));
}

inline Expr reduce_quads(Combiner combine, std::span<const Expr> quads) {
  Expr all = quads.front();
  for (const Expr& quad : quads.subspan(1)) all = combine(all, quad);
  return reduce_lanes(combine, all);
}

}  // namespace weft::codegen
