// The vector-Jacobian product (VJP) of each op. A rule gets the node `y` and its cotangent `g`, and
// is itself made of ops that have rules, so gradients nest.
#pragma once

#include <utility>

#include "graph/ops/ops.h"
#include "graph/ops/rearrange.h"

namespace weft::ops::gradient {

/// Pairs of a value and a term of its gradient. The value is an input of the node, or lies beneath
/// one where skipping the ops between gives better kernels. Terms that nothing needs are dropped.
using InputGrads = std::vector<std::pair<Value, Value>>;

/// The rule of the elementwise ops that multiply `g` by a slope. Empty for any other op.
InputGrads smooth_vjp(const Value& y, const Value& g);
/// The smooth rule of a value that `as_function` has marked.
InputGrads function_vjp(const Value& y, const Value& g);

InputGrads extremum_vjp(const Value& y, const Value& g);
InputGrads view_vjp(const Value& y, const Value& g);
InputGrads gather_vjp(const Value& y, const Value& g);
InputGrads scatter_vjp(const Value& y, const Value& g);

InputGrads reduce_vjp(const Value& y, const Value& g);
InputGrads scan_vjp(const Value& y, const Value& g);
InputGrads recurrence_vjp(const Value& y, const Value& g);

InputGrads matmul_vjp(const Value& y, const Value& g);
InputGrads conv_vjp(const Value& y, const Value& g);
InputGrads softmax_vjp(const Value& y, const Value& g);
InputGrads normalise_vjp(const Value& y, const Value& g);
InputGrads attention_vjp(const Value& y, const Value& g);
/// For any composite: the derivative of its decomposition.
InputGrads decomposition_vjp(const Value& y, const Value& g);

// Helpers that several rules share.

inline Value negate(const Value& x) { return unary(Op::Neg, x); }
inline Value times(const Value& a, const Value& b) {
  if (a == ir::full_like(a, 1)) return b;
  return b == ir::full_like(b, 1) ? a : mul(a, b);
}
inline Value zeros(const Dims& shape, DType dtype) { return ir::full(shape, Scalar(0).to(dtype)); }
inline Value transposed(const Value& x) { return swap_axes(x, -1, -2); }

/// The value that `x` repeats or converts.
inline Value strip_broadcasts(Value x) {
  while (x->op() == Op::Expand || x->op() == Op::Reshape || x->op() == Op::Cast) x = x->input();
  return x;
}

/// The box of `x` that starts at `starts` and has `shape`. What lies outside `x` is `fill`.
Value region(const Value& x, const Dims& starts, const Dims& shape, const Scalar& fill = 0);

/// Sums the cotangents of one value. Those of disjoint slices are joined instead, so that taking a
/// tensor apart step by step costs linear time.
Value sum_cotangents(const Values& cotangents);

/// Adds each tap of `windows` to the element of an `input`-shaped result that `sliding` read it
/// from. The axes of taps start at `first_tap`. Each element gathers its terms, without a scatter.
Value col2im(Value windows, int first_tap, const ir::Attributes& sliding, const Dims& input);

}  // namespace weft::ops::gradient
