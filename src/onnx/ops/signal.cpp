// Fourier transforms, each as one product with a constant matrix, and mel filters.
#include <cmath>
#include <numbers>

#include "onnx/ops/common.h"

namespace weft::onnx {
namespace {

/// Exact at the quarter turns, so that what should cancel does.
double cosine_of_turns(int64_t numerator, int64_t denominator) {
  const int64_t phase = numerator % denominator;
  const int64_t to_quarter = denominator - 4 * std::min(phase, denominator - phase);
  return std::sin(std::numbers::pi / 2 * static_cast<double>(to_quarter) /
                  static_cast<double>(denominator));
}

Value real_table(Call& call, Shape shape, const std::vector<double>& values, DType dtype) {
  std::vector<std::byte> bytes(values.size() * size_of(dtype));
  for (size_t i = 0; i < values.size(); ++i) {
    Scalar(values[i]).to(dtype).store(&bytes[i * size_of(dtype)]);
  }
  return call.constant(Array(dtype, std::move(shape), std::move(bytes)));
}

/// Transforms [batch..., samples, 1 or 2], cut or padded with zeros to `length`.
Value fourier(Call& call, const Value& signal, int64_t length, bool inverse, bool onesided) {
  constexpr int64_t kLongest = 4096;  // The matrix grows with the square of this.
  if (length < 1 || length > kLongest) {
    fail(ErrorKind::Unsupported, "length {} is not supported, only 1 to {}", length, kLongest);
  }
  const int64_t parts = decide_value(signal->dim(-1));
  const bool to_real = onesided && inverse;
  if (onesided ? parts != (inverse ? 2 : 1) : parts != 1 && parts != 2) {
    fail(ErrorKind::InvalidArgument, "the last axis of {} does not suit this transform",
         ir::type_of(signal));
  }
  const int64_t half = length / 2 + 1;
  const int64_t samples = std::min(decide_value(signal->dim(-2)), to_real ? half : length);
  const int64_t bins = onesided && !inverse ? half : length;
  const int64_t result_parts = to_real ? 1 : 2;

  std::vector<double> cosines(4 * length);  // In steps that make a quarter turn whole.
  for (int64_t i = 0; i < 4 * length; ++i) cosines[i] = cosine_of_turns(i, 4 * length);
  const Value x = widened(ops::narrow(signal, -2, 0, samples));
  const Dims shape{samples, parts, bins, result_parts};
  const auto counter = [&](int axis) { return ir::iota(shape, axis, DType::I32); };
  // An imaginary input is a quarter turn ahead, and an imaginary result a quarter turn behind.
  const Value angle = add(mul(mul(counter(0), counter(2)), inverse ? 4 : -4),
                          mul(sub(counter(1), counter(3)), length));
  Value matrix = ir::gather(real_table(call, {4 * length}, cosines, x->dtype()),
                            ops::apply(Op::Rem, {angle, 4 * length}), 0);
  if (to_real) {  // Each bin also stands for its mirror image, unless it is its own.
    const Value is_own = ops::equal(ops::apply(Op::Rem, {mul(counter(0), 2), length}), 0);
    matrix = where(is_own, matrix, mul(matrix, 2));
  }
  const int axis = x->rank() - 2;
  const Value y = ops::matmul(merge_axes(x, axis, axis + 2),
                              ir::reshape(matrix, {samples * parts, bins * result_parts}));
  return split_axis(inverse ? div(y, length) : y, axis, {bins, result_parts});
}

Value dft(Call& call) {
  const int rank = call[0]->rank();
  const int axis = call.has(2) ? ops::normalise_axis("axis", call.scalar(2).as_int(), rank)
                               : call.axis(rank, call.opset() < 20 ? 1 : -2);
  if (axis == rank - 1) fail(ErrorKind::InvalidArgument, "the last axis cannot be transformed");
  const bool inverse = call.flag("inverse");
  const bool onesided = call.flag("onesided");
  const int64_t samples = decide_value(call[0]->dim(axis));
  const int64_t implied = inverse && onesided ? 2 * (samples - 1) : samples;
  const Value y = fourier(call, move_axis(call[0], axis, -2),
                          call.has(1) ? call.scalar(1).as_int() : implied, inverse, onesided);
  return ir::cast(move_axis(y, -2, axis), call[0]->dtype());
}

Value stft(Call& call) {
  const Value x = widened(call[0]);
  check_rank(x, 2, 3);
  const Value signal = x->rank() == 2 ? ops::unsqueeze(x, 2) : x;  // As PyTorch exports it.
  const Dim implied = call.has(2) ? call[2]->element_count() : x->dim(1);
  const int64_t length = decide_value(call.has(3) ? call.dim(3) : implied);
  Value frames = ir::window(signal, {1}, {length}, {call.scalar(1).as_int()}, {1});
  if (call.has(2)) {
    check_shape("the window", call[2], {length});
    frames = mul(frames, widened(call[2]));
  }
  const bool onesided = call.flag("onesided", true);
  return ir::cast(fourier(call, move_axis(frames, 3, 2), length, false, onesided),
                  call[0]->dtype());
}

Value mel_weight_matrix(Call& call) {
  const int64_t bands = decide_value(product(call.shape(0)));
  const int64_t length = decide_value(product(call.shape(1)));
  const auto mel = [&](int input) { return std::log(1 + call.scalar(input).as_double() / 700); };
  const double step = (mel(4) - mel(3)) / static_cast<double>(bands + 2);
  const int64_t bins = length / 2 + 1;
  std::vector<double> corners(bands + 2);
  for (size_t i = 0; i < corners.size(); ++i) {
    const double hertz = 700 * (std::exp(mel(3) + step * static_cast<double>(i)) - 1);
    corners[i] = std::floor(static_cast<double>(length + 1) * hertz / call.scalar(2).as_double());
    if (!(step >= 0 && corners[i] >= 0 && corners[i] <= static_cast<double>(bins))) {
      fail(ErrorKind::InvalidArgument, "the edges must rise, from zero to half the sample rate");
    }
  }
  const Value table = real_table(call, {bands + 2}, corners, DType::F32);
  const Value centre = ops::narrow(table, 0, 1, bands);
  const Value bin = ir::iota({bins, 1}, 0, DType::F32);
  const Value foot = where(ops::less(bin, centre), ops::narrow(table, 0, 0, bands),
                           ops::narrow(table, 0, 2, bands));
  const Value width = maximum(unary(Op::Abs, sub(foot, centre)), 1);
  const Value weight = div(maximum(sub(width, unary(Op::Abs, sub(bin, centre))), 0), width);
  return ir::cast(weight, call.dtype("output_datatype", DType::F32));
}

}  // namespace

OpTable signal_ops() {
  return {{"DFT", dft}, {"MelWeightMatrix", mel_weight_matrix}, {"STFT", stft}};
}

}  // namespace weft::onnx
