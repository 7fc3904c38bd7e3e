// What the importers of several op families share.
#pragma once

#include "base/error.h"
#include "onnx/ops/table.h"
#include "ops/composites.h"

namespace weft::onnx {

using ops::add;
using ops::div;
using ops::maximum;
using ops::minimum;
using ops::move_axis;
using ops::mul;
using ops::sub;
using ops::where;

inline Value unary(Op op, const Value& x) { return ops::apply(op, {x}); }
inline Value both(const Value& a, const Value& b) { return ops::apply(Op::And, {a, b}); }
inline Value clamp(const Value& x, const ops::Operand& low, const ops::Operand& high) {
  return minimum(maximum(x, low), high);
}
/// A size as an int64 scalar.
inline Value size_value(const Dim& size) { return ir::full({}, size, DType::I64); }

/// `x` as float32 if it is a 16-bit float, for an op that should round only its result.
Value widened(const Value& x);

/// These two stay accurate near zero.
Value exp_minus_one(const Value& x);
Value log_of_one_plus(const Value& x);

void check_rank(const Value& x, int least, int most = INT32_MAX);
/// Throws unless the list called `what` has `expected` values.
void check_count(std::string_view what, size_t count, size_t expected);
void check_shape(std::string_view what, const Value& x, const Dims& expected);
/// Throws if a loop has too many steps to give each its own kernels.
void check_unrollable(int64_t steps);

/// The extents of the axes from `begin` up to `end`, or up to the last.
Dims extents(const Value& x, int begin, std::optional<int> end = std::nullopt);
Dims joined(Dims front, const Dims& back);

/// A list, or a single value, reshaped to broadcast along `axis` of a tensor of `rank`.
Value along_axis(const Value& list, int axis, int rank);
/// Replaces `axis` with axes of the given extents.
Value split_axis(const Value& x, int axis, const Dims& parts);
/// Joins the axes from `begin` up to `end` into one.
Value merge_axes(const Value& x, int begin, int end);
/// `x` at `index` along `axis`, without that axis.
Value entry(const Value& x, int axis, const Dim& index);
Value flip(const Value& x, int axis);
/// Each element along `axis`, `count` times in a row.
Value repeat_each(const Value& x, int axis, const Dim& count);
/// A negative amount removes elements.
Value pad_or_crop(const Value& x, const Dims& before, const Dims& after, const Scalar& fill);

/// `x * scale + shift`, in the shape of `x`. The shift may be null.
Value affine(const Value& x, const Value& scale, const Value& shift);
Value over_root_mean_square(const Value& x, const std::vector<int>& axes, double epsilon);
/// `x` plus the given input, if the node has it.
inline Value plus_optional(const Value& x, Call& call, int input) {
  return call.has(input) ? add(x, ops::broadcast_to(call[input], x->shape())) : x;
}

/// ONNX's GatherElements.
Value gather_elements(const Value& data, const Value& indices, int axis);
/// The convolution that the attributes of Conv, ConvInteger and QLinearConv describe.
Value convolve(Call& call, const Value& x, const Value& filters);

}  // namespace weft::onnx
