// Gradients of Conv: convolutions for the input, and a GEMM with the im2col view for the filters.
#include <numeric>

#include "graph/ops/composites.h"
#include "graph/ops/decompose.h"
#include "graph/ops/gradient/rules.h"

namespace weft::ops::gradient {
namespace {

/// For each group, [outputs, batch * positions] by [batch * positions, taps * channels].
Value filter_gradient(const Value& y, const Value& g) {
  const Value& filters = y->input(1);
  const int rank = y->rank();
  const Dim groups = y->property<ConvGroups>().count;
  const Value windows = conv_windows(*y);
  if (groups != 1 && y->dim(1) == groups && filters->dim(1) == 1) {
    Dims aligned = g->shape();
    aligned.resize(windows->rank(), 1);
    const Value products = mul(ir::reshape(g, aligned), windows);
    const std::vector<int> axes = joined_axes({{0}, axis_range(kFirstSpatial, rank)});
    return ir::reshape(ir::reduce(Op::Add, products, axes), filters->shape());
  }

  const Value patches = im2col(*y);
  const Value left =
      ir::permute(split_groups(g, 1, groups), joined_axes({{1, 2, 0}, axis_range(3, rank + 1)}));
  Value sums = matmul(ir::reshape(left, {groups, y->dim(1) / groups, patches->dim(1)}), patches);
  // Filters have their taps innermost, so an update fused as the epilogue would scatter its writes.
  if (product(extents(filters, kFirstSpatial)) != 1) sums = ir::materialise(sums);
  return move_axis(ir::reshape(sums, move_axis(filters, 1, -1)->shape()), -1, 1);
}

/// The gradient of the input's elements `phase + stride * q`, for each q in `shape`. Only some taps
/// reach those, and they form an unstrided convolution of `g`. `before` is the input's padding.
Value phase_gradient(const Value& y, const Value& g, const Dims& before, const Dims& phase,
                     const Dims& shape) {
  const int64_t groups = y->property<ConvGroups>().count;
  Dims swapped = y->input(1)->shape();
  swapped[0] = shape[1];
  swapped[1] = y->dim(1) / groups;
  Value filters = ir::reshape(swap_axes(split_groups(y->input(1), 0, groups), 1, 2), swapped);
  Dims starts(y->rank());
  Dims read = g->shape();
  Sliding sliding;
  for (int axis = kFirstSpatial; axis < y->rank(); ++axis) {
    const int64_t stride = y->attributes().steps[axis - kFirstSpatial];
    const int64_t dilation = y->attributes().dilations[axis - kFirstSpatial];
    const int64_t position = decide_value(phase[axis - kFirstSpatial] + before[axis]);
    int64_t last = decide_value(filters->dim(axis)) - 1;
    while (last >= 0 && (position - last * dilation) % stride != 0) --last;
    if (last < 0) return zeros(shape, g->dtype());
    const int64_t common = std::gcd(stride, dilation);
    filters = slice(filters, axis, last, {}, -stride / common);
    sliding.dilations.push_back(dilation / common);
    starts[axis] = (position - last * dilation) / stride;
    read[axis] = shape[axis] + (filters->dim(axis) - 1) * sliding.dilations.back();
  }
  return conv(region(g, starts, read), filters, sliding, groups);
}

/// Interleaves the phases. They are joined along the channels, which keeps those innermost.
Value input_gradient(const Value& y, const Value& g, const Value& x, const Dims& before) {
  const Dims strides = to_dims(y->attributes().steps);
  const int count = static_cast<int>(strides.size());
  Dims shape = x->shape();
  Dims whole = shape;
  for (int i = 0; i < count; ++i) {
    shape[kFirstSpatial + i] = ceil_div(shape[kFirstSpatial + i], strides[i]);
    whole[kFirstSpatial + i] = shape[kFirstSpatial + i] * strides[i];
  }
  Values phases;
  for (int64_t i = 0; i < decide_value(product(strides)); ++i) {
    phases.push_back(phase_gradient(y, g, before, unflatten(i, strides), shape));
  }
  if (phases.size() == 1) return phases.front();

  shape.insert(shape.begin() + 1, strides.begin(), strides.end());
  std::vector<int> order{0, count + 1};
  for (int i = 0; i < count; ++i) order.insert(order.end(), {count + kFirstSpatial + i, 1 + i});
  const Value interleaved = ir::permute(ir::reshape(ir::concat(phases, 1), shape), order);
  return region(ir::reshape(interleaved, whole), Dims(x->rank()), x->shape());
}

}  // namespace

InputGrads conv_vjp(const Value& y, const Value& g) {
  const Value& padded = y->input(0);
  const Value& filters = y->input(1);
  if (padded->element_count() == 0) return {};
  // Strides this long cut an image into patches, where one matmul beats a kernel for each phase.
  constexpr int64_t kMaxPhases = 9;
  if (decide_less(kMaxPhases, product(to_dims(y->attributes().steps)))) {
    return {decomposition_vjp(y, g).front(), {filters, filter_gradient(y, g)}};
  }
  // Nothing is computed for the padding.
  const bool skips = padded->op() == Op::Pad && padded->input()->dim(0) == padded->dim(0) &&
                     padded->input()->dim(1) == padded->dim(1) &&
                     padded->input()->element_count() != 0;
  const Value& x = skips ? padded->input() : padded;
  return {{x, input_gradient(y, g, x, skips ? padded->attributes().offsets : Dims(x->rank()))},
          {filters, filter_gradient(y, g)}};
}

}  // namespace weft::ops::gradient
