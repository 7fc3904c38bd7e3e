// Gradients of matmul, softmax and normalisation, in closed form.
#include "graph/ops/composites.h"
#include "graph/ops/decompose.h"
#include "graph/ops/gradient/rules.h"

namespace weft::ops::gradient {
namespace {

/// The gradient `left @ right` of a matmul's operand `x`. Batch axes along which `x` is broadcast
/// join the inner axis, so a layer's weights get one long GEMM instead of a sum of many.
std::pair<Value, Value> operand_grad(const Value& x, const Value& left, const Value& right) {
  const Value core = ir::unbroadcast(x);
  const int rank = x->rank();
  if (core == x || core->dim(-2) != x->dim(-2) || core->dim(-1) != x->dim(-1)) {
    return {x, matmul(left, right)};
  }
  std::vector<int> order;
  std::vector<int> inner;
  for (int axis = 0; axis < rank - 2; ++axis)
    (core->dim(axis) == 1 ? inner : order).push_back(axis);
  const Dims batch = pick(x->shape(), order);
  inner.push_back(rank - 2);
  order = joined_axes({order, inner, {rank - 1}});
  const auto stacked = [&](const Value& v) {
    return ir::reshape(ir::permute(v, order),
                       with_matrix(batch, product(pick(v->shape(), inner)), v->dim(-1)));
  };
  const Value grad = matmul(transposed(stacked(transposed(left))), stacked(right));
  return {core, ir::reshape(grad, core->shape())};
}

}  // namespace

InputGrads matmul_vjp(const Value& y, const Value& g) {
  const Value& a = y->input(0);
  const Value& b = y->input(1);
  return {operand_grad(a, g, transposed(b)), operand_grad(b, transposed(a), g)};
}

InputGrads softmax_vjp(const Value& y, const Value& g) {
  const Value mixed = reduce(Op::Add, mul(widened(g), widened(y)), y->attributes().axes, true);
  return {{y->input(), ir::cast(mul(sub(widened(g), mixed), widened(y)), y->dtype())}};
}

InputGrads normalise_vjp(const Value& y, const Value& g) {
  const std::vector<int>& axes = y->attributes().axes;
  const Value along = mul(mean(mul(widened(g), widened(y)), axes, true), widened(y));
  const Value across = sub(sub(widened(g), mean(widened(g), axes, true)), along);
  // These are the decomposition's own nodes, so the forward kernel stores the scale.
  const Value scale = inverse_stddev(widened(y->input()), axes, y->attributes().scalar);
  return {{y->input(), ir::cast(mul(across, scale), y->dtype())}};
}

}  // namespace weft::ops::gradient
