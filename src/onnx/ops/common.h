// What the importers of several op families share.
#pragma once

#include "base/error.h"
#include "graph/ops/composites.h"
#include "graph/ops/functions.h"
#include "graph/ops/quantised.h"
#include "graph/ops/rearrange.h"
#include "onnx/ops/table.h"

namespace weft::onnx {

using ops::add;
using ops::along_axis;
using ops::div;
using ops::entry;
using ops::exp_minus_one;
using ops::extents;
using ops::flip;
using ops::joined;
using ops::log_of_one_plus;
using ops::maximum;
using ops::merge_axes;
using ops::minimum;
using ops::move_axis;
using ops::mul;
using ops::over_root_mean_square;
using ops::pad_or_crop;
using ops::repeat_each;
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

void check_rank(const Value& x, int least, int most = INT32_MAX);
/// Throws unless the list called `what` has `expected` values.
void check_count(std::string_view what, size_t count, size_t expected);
void check_shape(std::string_view what, const Value& x, const Dims& expected);
/// Throws if `what` needs more than there is. A slice or a pad does not check a symbolic size, so
/// one that the file chose must pass this first.
void check_fits(std::string_view what, const Dim& needed, const Dim& available);
/// Throws if a loop has too many steps to give each its own kernels.
void check_unrollable(Call& call, int64_t steps);

/// `x * scale + shift`, in the shape of `x`. The shift may be null.
Value affine(const Value& x, const Value& scale, const Value& shift);
/// `x` plus the given input, if the node has it.
inline Value plus_optional(const Value& x, Call& call, int input) {
  return call.has(input) ? add(x, ops::broadcast_to(call[input], x->shape())) : x;
}

/// What `op` gives for `operands`, with this node's attributes. A null operand is left out.
Values import_as(Call& call, std::string_view op, Values operands);

/// For `Call::delegate`.
proto::Attribute integer_attribute(std::string_view name, int64_t value);
proto::Attribute real_attribute(std::string_view name, double value);

template <typename T>
Array list_array(const std::vector<T>& values) {
  return Array({std::ssize(values)}, values);
}

/// A list attribute as a constant. These two throw if it is missing or empty.
Value float_list(Call& call, std::string_view name);
Value integer_list(Call& call, std::string_view name);

/// ONNX's GatherElements.
Value gather_elements(const Value& data, const Value& indices, int axis);
/// The convolution that the attributes of Conv, ConvInteger and QLinearConv describe.
Value convolve(Call& call, const Value& x, const Value& filters);

}  // namespace weft::onnx
