// What the importers of several op families share.
#pragma once

#include "base/error.h"
#include "graph/ops/composites.h"
#include "graph/ops/functions.h"
#include "graph/ops/quantised.h"
#include "graph/ops/rearrange.h"
#include "graph/ops/search.h"
#include "onnx/ops/table.h"

namespace weft::onnx {

using ops::add;
using ops::along_axis;
using ops::div;
using ops::entry;
using ops::extents;
using ops::flip;
using ops::joined;
using ops::maximum;
using ops::merge_axes;
using ops::minimum;
using ops::move_axis;
using ops::mul;
using ops::pad_or_crop;
using ops::position_value;
using ops::split_axis;
using ops::sub;
using ops::unary;
using ops::where;
using ops::widened;

inline Value both(const Value& a, const Value& b) { return ops::apply(Op::And, {a, b}); }
inline Value clamp(const Value& x, const ops::Operand& low, const ops::Operand& high) {
  return minimum(maximum(x, low), high);
}
/// `x * sigmoid(alpha * x)`.
inline Value silu(const Value& x, double alpha = 1) {
  return alpha == 1 ? ops::silu(x) : mul(x, ops::sigmoid(mul(x, alpha)));
}
/// A size as an int64 scalar.
inline Value size_value(const Dim& size) { return ir::full({}, size, DType::I64); }

/// Imports a unary op that computes a 16-bit float in float32, and so rounds only once.
template <Value (*kFunction)(const Value&)>
Value via_float32(Call& call) {
  return ops::in_float32(call[0], kFunction);
}

void check_rank(const Value& x, int least, int most = INT32_MAX);
/// Throws unless the list called `what` has `expected` values.
void check_count(std::string_view what, size_t count, size_t expected);
void check_shape(std::string_view what, const Value& x, const Dims& expected);
/// Throws if `needed` exceeds `available`. A slice or a pad does not check a symbolic size, so a
/// size that the file chose must pass this check first.
void check_fits(std::string_view what, const Dim& needed, const Dim& available);
/// Throws if a loop has too many steps to give each its own kernels.
void check_unrollable(Call& call, int64_t steps);

/// `x * scale + shift`, in the shape of `x`. The shift may be null.
Value affine(const Value& x, const Value& scale, const Value& shift);
/// `x` plus the given input, if the node has it.
inline Value plus_optional(const Value& x, Call& call, int input) {
  return call.has(input) ? add(x, ops::broadcast_to(call[input], x->shape())) : x;
}

/// The `values` of the list attribute `name`, as a constant. Throws if there are none.
template <typename T>
Value required_constant(Call& call, std::string_view name, const std::vector<T>& values) {
  if (values.empty()) fail(ErrorKind::InvalidFile, "attribute '{}' is missing", name);
  return call.constant_list(values);
}
inline Value float_list(Call& call, std::string_view name) {
  return required_constant(call, name, call.reals(name));
}
inline Value integer_list(Call& call, std::string_view name) {
  return required_constant(call, name, call.integers(name));
}

/// ONNX's GatherElements.
Value gather_elements(const Value& data, const Value& indices, int axis);
/// The convolution that the attributes of Conv, ConvInteger and QLinearConv describe.
Value convolve(Call& call, const Value& x, const Value& filters);

}  // namespace weft::onnx
