#include "graph/ops/decompose.h"

#include "base/error.h"
#include "graph/ops/attention.h"
#include "graph/ops/composites.h"
#include "graph/ops/quantised.h"
#include "graph/ops/rearrange.h"
#include "graph/ops/rotary.h"
#include "graph/ops/scatter.h"
#include "graph/ops/sort.h"
#include "graph/ops/update.h"

namespace weft::ops {
namespace {

Value decompose_matmul(const Value& a, const Value& b) {
  return in_float32(a, [&](const Value& wide) {
    const Value products = mul(unsqueeze(wide, -1), unsqueeze(ir::cast(b, wide->dtype()), -3));
    return reduce(Op::Add, products, {-2}, false);
  });
}

/// Each output channel reads one input channel, so there is no matrix to multiply.
Value depthwise_conv(const Value& windows, const Value& weights) {
  const int rank = weights->rank();
  const Dim multiplier = weights->dim(0) / windows->dim(1);
  Dims repeated = windows->shape();
  repeated.insert(repeated.begin() + 2, multiplier);
  Dims merged = windows->shape();
  merged[1] = weights->dim(0);
  const Value inputs =
      multiplier == 1 ? windows : ir::reshape(ir::expand(unsqueeze(windows, 2), repeated), merged);

  // Stored with channels innermost, the weights are read as vectors, like the input.
  std::vector<int> channels_last = axis_range(1, rank);
  channels_last.push_back(0);
  const Value packed = ir::permute(ir::materialise(ir::permute(weights, channels_last)),
                                   inverse_permutation(channels_last));
  Dims aligned(merged.size(), 1);
  aligned[1] = weights->dim(0);
  std::copy(weights->shape().begin() + 2, weights->shape().end(), aligned.begin() + rank);
  return in_float32(inputs, [&](const Value& wide) {
    const Value products = mul(wide, ir::cast(ir::reshape(packed, aligned), wide->dtype()));
    return reduce(Op::Add, products, axis_range(rank, windows->rank()), false);
  });
}

/// For each group, [batch * positions, taps * channels] by [taps * channels, outputs]. Channels are
/// innermost in both the inner axis and the result, so chains of convolutions are channels-last.
Value decompose_conv(const ir::Node& node) {
  const Value& weights = node.input(1);
  const int rank = node.rank();
  const int spatial = rank - 2;
  const Dim groups = node.property<ConvGroups>().count;
  const Dims taps(weights->shape().begin() + 2, weights->shape().end());
  const Value windows = ir::window(node.input(0), axis_range(2, rank), taps,
                                   node.attributes().steps, node.attributes().dilations);
  if (weights->dim(1) == 1 && groups != 1) return depthwise_conv(windows, weights);

  const auto grouped = [&](const Value& x, int axis) {
    return split_axis(x, axis, {groups, x->dim(axis) / groups});
  };
  // The axes `before`, then `count` axes from `first` on, then the axes `after`.
  const auto reorder = [](const Value& x, std::vector<int> before, int first, int count,
                          const std::vector<int>& after) {
    for (const int axis : axis_range(first, first + count)) before.push_back(axis);
    before.insert(before.end(), after.begin(), after.end());
    return ir::permute(x, before);
  };
  const Dims positions(node.shape().begin() + 2, node.shape().end());
  const Dim inner = product(taps) * weights->dim(1);
  const Dim outputs = weights->dim(0) / groups;
  const Value rows = ir::reshape(reorder(grouped(windows, 1), {1, 0}, 3, 2 * spatial, {2}),
                                 {groups, node.dim(0) * product(positions), inner});
  Value columns =
      ir::reshape(reorder(grouped(weights, 0), {0}, 3, spatial, {2, 1}), {groups, inner, outputs});
  // Filters that change cannot be packed at load, but many positions repay packing them each run.
  constexpr int64_t kManyPositions = 1024;
  if (!weights->known_at_load() && product(taps) != 1 && rows->dim(1).typical() >= kManyPositions) {
    columns = ir::materialise(columns);
  }

  Dims unfolded{groups, node.dim(0)};
  unfolded.insert(unfolded.end(), positions.begin(), positions.end());
  unfolded.push_back(outputs);
  const Value result = ir::reshape(matmul(rows, columns), unfolded);
  return ir::reshape(reorder(result, {1, 0, rank}, 2, spatial, {}), node.shape());
}

Value decompose_softmax(const Value& x, const std::vector<int>& axes) {
  return in_float32(x, [&](const Value& v) {
    const Value powers = exp(sub(v, reduce(Op::Max, v, axes, true)));
    return mul(powers, div(1, reduce(Op::Add, powers, axes, true)));
  });
}

Value decompose_normalise(const Value& x, const std::vector<int>& axes, const Scalar& epsilon) {
  return in_float32(x, [&](const Value& v) {
    return mul(sub(v, mean(v, axes, true)), inverse_deviation(v, axes, epsilon));
  });
}

Value decompose_attention(const Attention& parts) {
  const Value values = with_repeated_heads(parts).values;
  return ir::cast(matmul(attention_scores(parts).weights, widened(values)), values->dtype());
}

}  // namespace

Value inverse_deviation(const Value& x, const std::vector<int>& axes, const Scalar& epsilon) {
  const Value centred = sub(x, mean(x, axes, true));
  return div(1, sqrt(add(mean(mul(centred, centred), axes, true), epsilon)));
}

std::vector<Decomposition> decompositions(const Value& composite) {
  if (composite->op() == Op::ArgSort) return argsort_decompositions(*composite);
  if (composite->op() == Op::Scatter) return scatter_decompositions(*composite);
  return {{"decomposition", [&composite] { return decompose(composite); }}};
}

Value decompose(const Value& composite) {
  const ir::Node& node = *composite;
  const ir::Attributes& attributes = node.attributes();
  switch (node.op()) {
    case Op::MatMul: return decompose_matmul(node.input(0), node.input(1));
    case Op::Conv: return decompose_conv(node);
    case Op::Softmax: return decompose_softmax(node.input(), attributes.axes);
    case Op::Normalise:
      return decompose_normalise(node.input(), attributes.axes, attributes.scalar);
    case Op::Attention: return decompose_attention(Attention::of(node));
    case Op::Rotary: return decompose_rotary(node);
    case Op::Dequantise: return decompose_dequantise(node);
    case Op::Update: return decompose_update(node);
    case Op::ArgSort:
    case Op::Scatter: return decompositions(composite).front().build();
    default: internal_error("not a composite");
  }
}

}  // namespace weft::ops
