// Fourier transforms and mel filters.
#include <cmath>

#include "onnx/ops/fourier.h"

namespace weft::onnx {
namespace {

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
  const bool is_real = decide_equal(signal->dim(2), 1);
  Value y = fourier(call, move_axis(frames, 3, 2), length, false, onesided && is_real);
  if (onesided && !is_real) y = ops::narrow(y, 2, 0, length / 2 + 1);
  return ir::cast(y, call[0]->dtype());
}

Value mel_weight_matrix(Call& call) {
  const int64_t bands = decide_value(product(call.shape(0)));
  const int64_t length = decide_value(product(call.shape(1)));
  call.budget().spend_elements(bands);
  const auto mel = [&](int input) { return std::log(1 + call.scalar(input).as_double() / 700); };
  const double step = (mel(4) - mel(3)) / static_cast<double>(bands + 2);
  const int64_t bins = length / 2 + 1;
  std::vector<double> corners(bands + 2);
  for (size_t i = 0; i < corners.size(); ++i) {
    const double hertz = 700 * (std::exp(mel(3) + step * static_cast<double>(i)) - 1);
    corners[i] = std::floor((static_cast<double>(length) + 1) * hertz / call.scalar(2).as_double());
    if (!(step >= 0 && corners[i] >= 0 && corners[i] <= static_cast<double>(bins))) {
      fail(ErrorKind::InvalidArgument, "the edges must rise, from zero to half the sample rate");
    }
  }
  const DType dtype = call.dtype("output_datatype", DType::F32);
  const DType real = dtype == DType::F64 ? dtype : DType::F32;
  const Value table = call.constant(Array({bands + 2}, corners).astype(real));
  const Value centre = ops::narrow(table, 0, 1, bands);
  const Value bin = ir::iota({bins, 1}, 0, real);
  const Value foot = where(ops::less(bin, centre), ops::narrow(table, 0, 0, bands),
                           ops::narrow(table, 0, 2, bands));
  const Value width = maximum(unary(Op::Abs, sub(foot, centre)), 1);
  const Value weight = div(maximum(sub(width, unary(Op::Abs, sub(bin, centre))), 0), width);
  return ir::cast(weight, dtype);
}

}  // namespace

OpTable signal_ops() {
  return {{"DFT", dft}, {"MelWeightMatrix", mel_weight_matrix}, {"STFT", stft}};
}

}  // namespace weft::onnx
