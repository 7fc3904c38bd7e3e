// The gradient of attention. Flash attention saves no softmax weights, so they are recomputed.
#include "graph/ops/attention.h"

#include "graph/ops/composites.h"
#include "graph/ops/gradient/rules.h"

namespace weft::ops::gradient {
namespace {

/// The gradients of the queries, keys and values, before the first two are scaled.
using OperandGrads = std::array<Value, 3>;

/// Stored scores are faster, as each product is then computed once, by a GEMM kernel.
bool has_room_for_scores(const Attention& parts) {
  constexpr int64_t kMaxOfHead = int64_t{1} << 22;
  constexpr int64_t kMaxOfAll = int64_t{1} << 27;
  return (parts.bias->dim(-2) * parts.bias->dim(-1)).typical() <= kMaxOfHead &&
         parts.bias->element_count().typical() <= kMaxOfAll;
}

/// In memory that is linear in the length: four flash attention kernels, each of which recomputes
/// the scores. Those for the keys and the values swap the roles of queries and keys.
OperandGrads recomputing_grads(Attention parts, const Value& g, const Value& mixed) {
  for (Value* x : {&parts.queries, &parts.keys, &parts.values, &parts.bias, &parts.fill}) {
    *x = widened(*x);
  }
  const auto sum = [](Attention of, AttentionResult result, const Value& values) {
    of.result = result;
    of.values = values;
    return attention(of);
  };
  const Value statistics =
      sum(parts, AttentionResult::Statistics, zeros({parts.keys->dim(-2), 4}, g->dtype()));
  // The division of the softmax moves to the cotangent. A maximum plus the logarithm of the total
  // would be one number, but rounds to the maximum alone in a row of huge negative masks.
  const Value total = narrow(statistics, -1, 1, 1);
  const auto share = [&](const Value& x) {
    const Value quotient = div(x, total);
    return ir::materialise(parts.zero_undefined_rows ? where(less(0, total), quotient, 0)
                                                     : quotient);
  };
  const Value shares = share(g);
  const Value offsets = share(mixed);
  parts.maxima = narrow(statistics, -1, 0, 1);

  Attention swapped = parts;
  std::swap(swapped.queries, swapped.keys);
  for (Value* mask : {&swapped.bias, &swapped.keep, &swapped.fill, &swapped.maxima}) {
    *mask = transposed(*mask);
  }
  const Value of_values = sum(swapped, AttentionResult::WeightedSum, shares);
  parts.slopes = {shares, parts.values, offsets};
  swapped.slopes = {parts.values, shares, transposed(offsets)};
  return {sum(parts, AttentionResult::SlopeSum, parts.keys),
          sum(swapped, AttentionResult::SlopeSum, parts.queries), of_values};
}

/// Sums the gradients of the query heads that share each head of `x`.
Value sum_over_groups(const Value& grad, const Value& x) {
  if (grad->shape() == x->shape()) return grad;
  const int heads = x->rank() - 3;
  return reduce(Op::Add, split_groups(grad, heads, x->dim(heads)), {heads + 1}, false);
}

}  // namespace

InputGrads attention_vjp(const Value& y, const Value& g) {
  const Attention given = Attention::of(*y);
  if (given.result != AttentionResult::Average) return decomposition_vjp(y, g);
  const Attention parts = with_repeated_heads(given);
  const AttentionScores scores = attention_scores(parts);
  const Value cotangent = widened(g);
  // rowsum(weights * d_weights) equals rowsum(y * g), which is a far shorter sum.
  const Value mixed = reduce(Op::Add, mul(cotangent, widened(y)), {-1}, true);
  const Value of_scores =
      mul(sub(matmul(cotangent, transposed(widened(parts.values))), mixed), scores.weights);
  const Value kept = where(parts.keep, of_scores, 0);
  const Value of_products = scores.through_cap(kept);
  const auto [of_queries, of_keys, of_values] =
      has_room_for_scores(parts)
          ? OperandGrads{matmul(of_products, widened(parts.keys)),
                         matmul(transposed(of_products), widened(parts.queries)),
                         matmul(transposed(scores.weights), cotangent)}
          : recomputing_grads(parts, cotangent, mixed);
  // The masks' gradients are as large as the scores, but are dropped unless something needs them.
  InputGrads grads{{given.queries, mul(of_queries, parts.scale)},
                   {given.keys, sum_over_groups(mul(of_keys, parts.scale), given.keys)},
                   {given.values, sum_over_groups(of_values, given.values)},
                   {given.bias, kept},
                   {given.fill, where(parts.keep, 0, of_scores)}};
  for (auto& [to, grad] : grads) grad = ir::cast(grad, y->dtype());
  return grads;
}

}  // namespace weft::ops::gradient
