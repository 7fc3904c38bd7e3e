// Ops that make a tensor from attributes and sizes.
#include <cmath>
#include <numbers>

#include "onnx/ops/common.h"

namespace weft::onnx {
namespace {

Value constant(Call& call) {
  if (call.has("value_int")) return ir::full({}, Scalar(call.integer("value_int")));
  if (call.has("value_float")) return ir::full({}, Scalar(call.real("value_float")).to(DType::F32));
  if (call.has("value_ints")) return call.constant_list(call.integers("value_ints"));
  if (call.has("value_floats")) return call.constant_list(call.reals("value_floats"));
  if (!call.has("value")) call.check_all_read();
  return call.constant(call.tensor("value"));
}

Value constant_of_shape(Call& call) {
  const Dims shape = call.shape(0);
  if (!call.has("value")) return ir::full(shape, Scalar(0.0F));
  const Array value = call.tensor("value");
  check_count("value", value.size(), 1);
  return ir::full(shape, element_of(value, 0));
}

Value shape(Call& call) {
  const int rank = call[0]->rank();
  const auto resolve = [&](int64_t end) {
    return static_cast<int>(std::clamp<int64_t>(end < 0 ? end + rank : end, 0, rank));
  };
  Values sizes;
  for (const Dim& extent :
       extents(call[0], resolve(call.integer("start", 0)), resolve(call.integer("end", rank)))) {
    sizes.push_back(ir::full({1}, extent, DType::I64));
  }
  return sizes.empty() ? ir::full({0}, Scalar(int64_t{0})) : ir::concat(std::move(sizes), 0);
}

Dim range_length(Call& call) {
  const Scalar step = call.scalar(2);
  if (!step.as_bool()) fail(ErrorKind::InvalidArgument, "the step is zero");
  const auto is_whole = [&](int input) {
    return std::ranges::all_of(call.elements(input), &Element::is_whole);
  };
  if (!is_float(step.dtype()) || (is_whole(0) && is_whole(1) && is_whole(2))) {
    const int sign = step.as_int() < 0 ? -1 : 1;
    const Dim distance = (call.dim(1) - call.dim(0)) * sign;
    return decide_less(distance, 0) ? 0 : ceil_div(distance, Dim(step.as_int()) * sign);
  }
  if (std::ranges::any_of(call.elements(1), &Element::is_symbolic) && call.known(0) &&
      step.as_double() > 0) {
    const auto real = [&](int input) { return ir::cast(ir::reshape(call[input], {}), DType::F64); };
    const Value steps = unary(Op::Ceil, div(sub(real(1), real(0)), real(2)));
    if (const Elements* known = call.known(steps)) return max(known->front().dim(), 0);
  }
  const double distance = call.scalar(1).as_double() - call.scalar(0).as_double();
  const double length = std::ceil(distance / step.as_double());
  if (!std::isfinite(length)) fail(ErrorKind::InvalidArgument, "the range has no end");
  return std::max<int64_t>(Scalar(length).as_int(), 0);
}

Value range(Call& call) {
  call.ignore({"stash_type"});
  const Dim length = range_length(call);
  const auto scalar = [&](int input) { return widened(ir::reshape(call[input], {})); };
  return ir::cast(progression(scalar(0), scalar(2), length), call[0]->dtype());
}

Value eye_like(Call& call) {
  check_rank(call[0], 2, 2);
  const Value diagonal = ops::diagonal_numbers(call[0]->shape());
  return ir::cast(ops::equal(diagonal, call.integer("k", 0)),
                  call.dtype("dtype", call[0]->dtype()));
}

/// `a - b cos(t) + c cos(2t)` over one period.
Value cosine_window(Call& call, double a, double b, double c) {
  const Dim length = product(call.shape(0));
  const Dim period = call.flag("periodic", true) ? length : length - 1;
  const DType dtype = call.dtype("output_datatype", DType::F32);
  const DType real = dtype == DType::F64 ? dtype : DType::F32;
  const Value t =
      div(mul(ir::iota({length}, 0, real), 2 * std::numbers::pi), ir::full({}, period, real));
  const Value window = add(sub(a, mul(unary(Op::Cos, t), b)), mul(unary(Op::Cos, mul(t, 2)), c));
  return ir::cast(window, dtype);
}

Value hamming_window(Call& call) {
  if (call.opset() < 29) return cosine_window(call, 25.0 / 46, 21.0 / 46, 0);
  return cosine_window(call, call.real("alpha", 0.54), call.real("beta", 0.46), 0);
}

Value blackman_window(Call& call) { return cosine_window(call, 0.42, 0.5, 0.08); }
Value hann_window(Call& call) { return cosine_window(call, 0.5, 0.5, 0); }

}  // namespace

OpTable generator_ops() {
  return {
      {"BlackmanWindow", rare(blackman_window)},
      {"Constant", constant, "Refuses strings and sparse tensors"},
      {"ConstantOfShape", constant_of_shape},
      {"EyeLike", rare(eye_like)},
      {"HammingWindow", rare(hamming_window)},
      {"HannWindow", rare(hann_window)},
      {"Range", range},
      {"Shape", shape},
      {"Size", [](Call& call) { return size_value(call[0]->element_count()); }},
  };
}

}  // namespace weft::onnx
