#include "graph/ops/composites.h"

#include <algorithm>

#include "base/error.h"
#include "graph/ops/rearrange.h"

namespace weft::ops {
namespace {

Dims batch_of(const Value& matrix) { return extents(matrix, 0, matrix->rank() - 2); }

/// The sliding windows over `x` after padding with `fill`.
Value padded_windows(const Value& x, const Dims& taps, const Sliding& sliding, const Scalar& fill) {
  const Value padded =
      ir::pad(x, joined({0, 0}, sliding.pad_before), joined({0, 0}, sliding.pad_after), fill);
  return ir::window(padded, axis_range(kFirstSpatial, x->rank()), taps, sliding.strides,
                    sliding.dilations);
}

Value over_axes(Op op, const Value& x, const std::vector<int>& axes, const Scalar& scalar) {
  ir::check_domain(op, x);
  std::vector<int> sorted = normalise_axes(ir::info(op).name, axes, x->rank());
  std::ranges::sort(sorted);
  return ir::Node::make(op, x->dtype(), x->shape(), {x}, {.axes = sorted, .scalar = scalar});
}

}  // namespace

Sliding complete(std::string_view op, const Value& x, Sliding sliding) {
  if (x->rank() <= kFirstSpatial) {
    fail(ErrorKind::InvalidArgument, "{}: the input must be [batch, channels, size...], but is {}",
         op, ir::type_of(x));
  }
  const size_t count = x->rank() - kFirstSpatial;
  const auto fill = [&](auto& list, int64_t absent, std::string_view what) {
    if (list.empty()) list.assign(count, absent);
    if (list.size() != count) {
      fail(ErrorKind::InvalidArgument, "{}: {} needs {} {}, but got {}", op, ir::type_of(x), count,
           what, list.size());
    }
  };
  fill(sliding.strides, 1, "strides");
  fill(sliding.dilations, 1, "dilations");
  fill(sliding.pad_before, 0, "leading pads");
  fill(sliding.pad_after, 0, "trailing pads");
  return sliding;
}

Value matmul(const Value& a, const Value& b) {
  if (a->rank() == 0 || b->rank() == 0 || a->dtype() != b->dtype() ||
      !decide_equal(a->dim(-1), b->dim(b->rank() == 1 ? 0 : -2))) {
    fail(ErrorKind::InvalidArgument, "matmul: cannot multiply {} by {}", ir::type_of(a),
         ir::type_of(b));
  }
  ir::check_domain(Op::MatMul, a);
  if (b->rank() == 1) return squeeze(matmul(a, unsqueeze(b, 1)), {-1});
  if (a->rank() == 1) return squeeze(matmul(unsqueeze(a, 0), b), {-2});
  const Dims batch = broadcast_shapes("matmul", batch_of(a), batch_of(b));
  return ir::Node::make(Op::MatMul, a->dtype(), with_matrix(batch, a->dim(-2), b->dim(-1)),
                        {broadcast_to(a, with_matrix(batch, a->dim(-2), a->dim(-1))),
                         broadcast_to(b, with_matrix(batch, b->dim(-2), b->dim(-1)))});
}

Value conv(const Value& x, const Value& weights, const Sliding& sliding, int64_t groups) {
  const Sliding full = complete("conv", x, sliding);
  if (weights->rank() != x->rank() || weights->dtype() != x->dtype() || groups < 1 ||
      !decide_equal(weights->dim(1) * groups, x->dim(1)) ||
      !decide_equal(weights->dim(0) % groups, 0)) {
    fail(ErrorKind::InvalidArgument, "conv: weights {} in {} group(s) do not fit the input {}",
         ir::type_of(weights), groups, ir::type_of(x));
  }
  ir::check_domain(Op::Conv, x);
  const Value windows = padded_windows(x, extents(weights, kFirstSpatial), full, 0);
  Dims shape = extents(windows, 0, x->rank());
  shape[1] = weights->dim(0);
  return ir::Node::make(Op::Conv, x->dtype(), std::move(shape), {windows->input(), weights},
                        {.steps = full.strides,
                         .dilations = full.dilations,
                         .property = ir::Property::of(ConvGroups{groups})});
}

Value pool(Op combiner, const Value& x, const Dims& taps, const Sliding& sliding) {
  const Sliding full = complete("pool", x, sliding);
  const Value windows = padded_windows(x, taps, full, ir::identity_of(combiner, x->dtype()));
  return reduce(combiner, windows, axis_range(x->rank(), windows->rank()), false);
}

Value softmax(const Value& x, const std::vector<int>& axes) {
  return over_axes(Op::Softmax, x, axes, {});
}

Value log_softmax(const Value& x, const std::vector<int>& axes) {
  return in_float32(x, [&](const Value& v) {
    const Value shifted = sub(v, detach(reduce(Op::Max, v, axes, true)));
    return sub(shifted, unary(Op::Log, reduce(Op::Add, exp(shifted), axes, true)));
  });
}

Value normalise(const Value& x, const std::vector<int>& axes, double epsilon) {
  return over_axes(Op::Normalise, x, axes, epsilon);
}

}  // namespace weft::ops
