#include "graph/ops/decompose.h"

#include "base/error.h"
#include "graph/ops/byte_matmul.h"
#include "graph/ops/composites.h"
#include "graph/ops/packed_matmul.h"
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
  const Value inputs = repeat_each(windows, 1, weights->dim(0) / windows->dim(1));
  // Stored with channels innermost, the weights are read as vectors, like the input.
  const Value packed = move_axis(ir::materialise(move_axis(weights, 0, -1)), -1, 0);
  Dims aligned(windows->rank(), 1);
  aligned[1] = weights->dim(0);
  std::copy(weights->shape().begin() + 2, weights->shape().end(), aligned.begin() + rank);
  return in_float32(inputs, [&](const Value& wide) {
    const Value products = mul(wide, ir::cast(ir::reshape(packed, aligned), wide->dtype()));
    return reduce(Op::Add, products, axis_range(rank, windows->rank()), false);
  });
}

/// Convolution as an implicit GEMM: for each group, [batch * positions, taps * channels] by [taps *
/// channels, outputs]. Channels are innermost in both the inner axis and the result, so chains of
/// convolutions are channels-last.
Value decompose_conv(const ir::Node& node) {
  const Value& weights = node.input(1);
  const int rank = node.rank();
  const Dim groups = node.property<ConvGroups>().count;
  if (weights->dim(1) == 1 && groups != 1) return depthwise_conv(conv_windows(node), weights);

  const Value rows = im2col(node);
  const Dim outputs = weights->dim(0) / groups;
  const Value filters = ir::permute(split_groups(weights, 0, groups),
                                    joined_axes({{0}, axis_range(3, rank + 1), {2, 1}}));
  Value columns = ir::reshape(filters, {groups, rows->dim(2), outputs});
  // Filters that change cannot be packed at load, but many positions repay packing them each run.
  constexpr int64_t kManyPositions = 1024;
  if (!weights->known_at_load() && product(extents(weights, kFirstSpatial)) != 1 &&
      rows->dim(1).typical() >= kManyPositions) {
    columns = ir::materialise(columns);
  }

  const Dims positions(node.shape().begin() + kFirstSpatial, node.shape().end());
  const Value result = ir::reshape(matmul(rows, columns),
                                   joined(joined({groups, node.dim(0)}, positions), {outputs}));
  return ir::reshape(ir::permute(result, joined_axes({{1, 0, rank}, axis_range(2, rank)})),
                     node.shape());
}

Value decompose_softmax(const Value& x, const std::vector<int>& axes) {
  return in_float32(x, [&](const Value& v) {
    const Value powers = exp(sub(v, reduce(Op::Max, v, axes, true)));
    return mul(powers, div(1, reduce(Op::Add, powers, axes, true)));
  });
}

Value decompose_normalise(const Value& x, const std::vector<int>& axes, const Scalar& epsilon) {
  return in_float32(x, [&](const Value& v) {
    return mul(sub(v, mean(v, axes, true)), inverse_stddev(v, axes, epsilon));
  });
}

}  // namespace

Value conv_windows(const ir::Node& conv) {
  return ir::window(conv.input(0), axis_range(kFirstSpatial, conv.rank()),
                    extents(conv.input(1), kFirstSpatial), conv.attributes().steps,
                    conv.attributes().dilations);
}

Value im2col(const ir::Node& conv) {
  const Value x = split_groups(conv_windows(conv), 1, conv.property<ConvGroups>().count);
  const Value patches = ir::permute(x, joined_axes({{1, 0}, axis_range(3, x->rank()), {2}}));
  const int first_tap = conv.rank();
  return ir::reshape(patches, {x->dim(1), product(extents(patches, 1, first_tap)),
                               product(extents(patches, first_tap))});
}

Value inverse_stddev(const Value& x, const std::vector<int>& axes, const Scalar& epsilon) {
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
    case Op::MatMul:
      if (!kIsBrowser && multiplies_bytes(node)) return decompose_byte_matmul(node);
      if (!kIsBrowser && node.property<CodeFormat>()) {
        return matmul(node.input(0), swap_axes(decompose_grouped(grouped_operand(node)), -1, -2));
      }
      return !kIsBrowser && node.property<BlockOrder>()
                 ? matmul(node.input(0), unpacked_operand(node))
                 : decompose_matmul(node.input(0), node.input(1));
    case Op::Conv: return decompose_conv(node);
    case Op::Softmax: return decompose_softmax(node.input(), attributes.axes);
    case Op::Normalise:
      return decompose_normalise(node.input(), attributes.axes, attributes.scalar);
    case Op::Attention:
      return !kIsBrowser && node.property<AttentionParameters>().result == AttentionResult::Parts
                 ? decompose_attention_parts(node)
                 : decompose_attention(Attention::of(node));
    case Op::Rotary: return decompose_rotary(node);
    case Op::Dequantise: return decompose_dequantise(node);
    case Op::Update: return decompose_update(node);
    case Op::ArgSort:
    case Op::Scatter: return decompositions(composite).front().build();
    default: internal_error("not a composite");
  }
}

}  // namespace weft::ops
