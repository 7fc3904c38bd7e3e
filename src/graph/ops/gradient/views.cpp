// Gradients of views.
#include <algorithm>
#include <map>
#include <numeric>

#include "base/math.h"
#include "graph/ops/composites.h"
#include "graph/ops/gradient/rules.h"

namespace weft::ops::gradient {
namespace {

/// Puts `step - 1` zeros between neighbours along `axis`.
Value dilate(const Value& x, int axis, int64_t step) {
  if (step == 1) return x;
  return narrow(space_out(x, axis, step, 0), axis, 0, (x->dim(axis) - 1) * step + 1);
}

/// The axes along which `view` and its input differ in extent.
std::vector<int> resized_axes(const Value& view) {
  std::vector<int> axes = axis_range(0, view->rank());
  std::erase_if(axes, [&](int axis) { return view->dim(axis) == view->input()->dim(axis); });
  return axes;
}

/// The padded axis, if `x` is a Pad with zeros along exactly one axis.
std::optional<int> zero_padded_axis(const Value& x) {
  if (x->op() != Op::Pad || x->attributes().scalar.as_double() != 0) return std::nullopt;
  const std::vector<int> axes = resized_axes(x);
  return axes.size() == 1 ? std::optional(axes.front()) : std::nullopt;
}

/// Sums `padded`, which are padded along `axis`, by joining as many as do not overlap.
Values join_slices(Values padded, int axis) {
  const auto start = [&](const Value& x) { return decide_value(x->attributes().offsets[axis]); };
  std::ranges::stable_sort(padded, {}, start);
  Values terms;
  Values pieces;
  Dim end = 0;
  const auto fill_up_to = [&](const Dim& position) {
    Dims gap = padded.front()->shape();
    gap[axis] = position - end;
    if (gap[axis] != 0) pieces.push_back(zeros(gap, padded.front()->dtype()));
  };
  for (const Value& x : padded) {
    if (decide_less(start(x), end)) {
      terms.push_back(x);
      continue;
    }
    fill_up_to(start(x));
    pieces.push_back(x->input());
    end = x->input()->dim(axis) + start(x);
  }
  fill_up_to(padded.front()->dim(axis));
  terms.push_back(ir::concat(pieces, axis));
  return terms;
}

/// Turns an axis of window positions into one of the `length` elements that they cover, and the
/// later axis of taps into one of the windows that can reach an element.
Value spread(Value x, int position, int tap, int64_t stride, int64_t dilation, const Dim& length) {
  if (stride > 1) x = dilate(x, tap, std::exchange(dilation, 1));
  // Tap `m * stride + r` of window p reads element `(p + m * dilation) * stride + r`.
  const int64_t reach = ceil_div(decide_value(x->dim(tap)), stride);
  const Dim blocks = ceil_div(length, stride);
  x = move_axis(pad_to(x, tap, reach * stride, 0), tap, position + 1);
  x = split_axis(x, position + 1, {reach, stride});
  Dims starts(x->rank());
  Dims shape = x->shape();
  starts[position] = -(reach - 1) * dilation;
  shape[position] = blocks - starts[position];
  x = region(x, starts, shape);
  if (reach > 1) {
    // Block q takes group m of window `q - m * dilation`: an antidiagonal of a window of windows.
    x = move_axis(ir::window(x, {position}, {reach}, {1}, {dilation}), -1, position + 2);
    x = merge_axes(x, position + 1, position + 3);
    x = narrow(x, position + 1, reach - 1, reach, reach - 1);
  }
  x = merge_axes(move_axis(x, position + 1, tap + 1), position, position + 2);
  return narrow(x, position, 0, length);
}

InputGrads concat_vjp(const Value& y, const Value& g) {
  InputGrads grads;
  Dim start = 0;
  for (const Value& piece : y->inputs()) {
    grads.emplace_back(piece, narrow(g, y->axis(), start, piece->dim(y->axis())));
    start = start + piece->dim(y->axis());
  }
  return grads;
}

}  // namespace

Value region(const Value& x, const Dims& starts, const Dims& shape, const Scalar& fill) {
  Dims first;
  Dims kept;
  Dims before;
  Dims after;
  for (int axis = 0; axis < x->rank(); ++axis) {
    first.push_back(max(starts[axis], 0));
    kept.push_back(min(starts[axis] + shape[axis], x->dim(axis)) - first.back());
    if (decide_less(kept.back(), 1)) return ir::full(shape, fill.to(x->dtype()));
    before.push_back(first.back() - starts[axis]);
    after.push_back(shape[axis] - before.back() - kept.back());
  }
  return ir::pad(ir::slice(x, first, std::vector<int64_t>(x->rank(), 1), kept), before, after,
                 fill);
}

Value sum_cotangents(const Values& cotangents) {
  Values terms;
  std::map<int, Values> slices;
  for (const Value& x : cotangents) {
    const std::optional<int> axis = zero_padded_axis(x);
    (axis ? slices[*axis] : terms).push_back(x);
  }
  for (const auto& [axis, padded] : slices) {
    std::ranges::copy(padded.size() > 1 ? join_slices(padded, axis) : padded,
                      std::back_inserter(terms));
  }
  return std::accumulate(terms.begin() + 1, terms.end(), terms.front(), add);
}

Value col2im(Value windows, int first_tap, const ir::Attributes& sliding, const Dims& input) {
  const int count = static_cast<int>(sliding.axes.size());
  for (int i = 0; i < count; ++i) {
    windows = spread(windows, sliding.axes[i], first_tap + i, sliding.steps[i],
                     sliding.dilations[i], input[sliding.axes[i]]);
  }
  const std::vector<int> taps = axis_range(first_tap, first_tap + count);
  // A short sum is elementwise work, which can run inside the kernel that uses it.
  constexpr int64_t kMaxUnrolledTerms = 9;
  const int64_t length = decide_value(product(pick(windows->shape(), taps)));
  if (length > kMaxUnrolledTerms) return reduce(Op::Add, windows, taps, false);
  const Value listed = merge_axes(windows, first_tap, first_tap + count);
  Values terms;
  for (int64_t i = 0; i < length; ++i) {
    terms.push_back(entry(listed, first_tap, i));
  }
  return sum_cotangents(terms);
}

InputGrads view_vjp(const Value& y, const Value& g) {
  const Value& x = y->input();
  switch (y->op()) {
    case Op::Reshape:
      // Merging reshapes lets the next rule see which op produced `g`.
      return {{x, ir::reshape(g->op() == Op::Reshape ? g->input() : g, x->shape())}};
    case Op::Permute:
      // The matmul is written in the layout of `x`, so an optimiser's update can be its epilogue.
      if (g->op() == Op::MatMul && y == transposed(x)) {
        return {{x, matmul(transposed(g->input(1)), transposed(g->input(0)))}};
      }
      return {{x, ir::permute(g, inverse_permutation(y->attributes().axes))}};
    case Op::Expand: return {{x, ir::reduce(Op::Add, g, resized_axes(y))}};
    case Op::Slice: return {{x, unslice(*y, g, 0)}};
    case Op::Pad: return {{x, region(g, y->attributes().offsets, x->shape())}};
    case Op::Window: return {{x, col2im(g, x->rank(), y->attributes(), x->shape())}};
    default: return concat_vjp(y, g);
  }
}

}  // namespace weft::ops::gradient
