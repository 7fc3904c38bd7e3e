// The derivative of each op. A rule gets the node `y` and its cotangent `g`, and is itself made of
// ops that have rules, so gradients nest.
#pragma once

#include <utility>

#include "graph/ops/ops.h"
#include "graph/ops/rearrange.h"

namespace weft::ops::gradient {

/// What a node passes back, and to which value. That is one of its inputs, or a value beneath one
/// where skipping the ops between gives better kernels. Shares that nothing needs are dropped.
using Shares = std::vector<std::pair<Value, Value>>;
using Rule = Shares (*)(const Value& y, const Value& g);

/// The rule of an elementwise op that multiplies `g` by a slope, or null.
Rule smooth_rule(const Value& y);
/// The smooth rule of a value that `as_function` has marked.
Shares of_function(const Value& y, const Value& g);

// The other elementwise ops.
Shares of_cast(const Value& y, const Value& g);
Shares of_extremum(const Value& y, const Value& g);
Shares of_select(const Value& y, const Value& g);

Shares of_reshape(const Value& y, const Value& g);
Shares of_permute(const Value& y, const Value& g);
Shares of_expand(const Value& y, const Value& g);
Shares of_slice(const Value& y, const Value& g);
Shares of_pad(const Value& y, const Value& g);
Shares of_concat(const Value& y, const Value& g);
Shares of_window(const Value& y, const Value& g);

Shares of_gather(const Value& y, const Value& g);
Shares of_scatter(const Value& y, const Value& g);

Shares of_reduce(const Value& y, const Value& g);
Shares of_scan(const Value& y, const Value& g);
Shares of_recurrence(const Value& y, const Value& g);

Shares of_matmul(const Value& y, const Value& g);
Shares of_conv(const Value& y, const Value& g);
Shares of_softmax(const Value& y, const Value& g);
Shares of_normalise(const Value& y, const Value& g);
Shares of_attention(const Value& y, const Value& g);
/// For any composite: the derivative of its decomposition.
Shares of_decomposition(const Value& y, const Value& g);

// What several rules are made of.

inline Value negate(const Value& x) { return unary(Op::Neg, x); }
inline Value either(const Value& a, const Value& b) { return ops::apply(Op::Or, {a, b}); }
inline Value times(const Value& a, const Value& b) {
  if (a == ir::full_like(a, 1)) return b;
  return b == ir::full_like(b, 1) ? a : mul(a, b);
}
inline Value zeros(const Dims& shape, DType dtype) { return ir::full(shape, Scalar(0).to(dtype)); }
inline Value transposed(const Value& x) { return swap_axes(x, -1, -2); }

/// The value that `x` repeats or converts.
inline Value bare(Value x) {
  while (x->op() == Op::Expand || x->op() == Op::Reshape || x->op() == Op::Cast) x = x->input();
  return x;
}

/// The box of `x` that starts at `starts` and has `shape`. What lies outside `x` is `fill`.
Value region(const Value& x, const Dims& starts, const Dims& shape, const Scalar& fill = 0);

/// Sums the cotangents of one value. Those of disjoint slices are joined instead, so that taking a
/// tensor apart step by step costs linear time.
Value total(const Values& cotangents);

/// Adds each tap of `windows` to the element of an `input`-shaped result that `sliding` read it
/// from. The axes of taps start at `first_tap`. Each element gathers its own terms.
Value fold_windows(Value windows, int first_tap, const ir::Attributes& sliding, const Dims& input);

}  // namespace weft::ops::gradient
