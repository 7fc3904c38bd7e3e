// DFT, STFT and mel filters. A short DFT is a matmul with a constant matrix, and an FFT step splits
// a long one into short ones.
#include <bit>
#include <cmath>
#include <numbers>

#include "onnx/ops/common.h"
#include "onnx/tabulate.h"

namespace weft::onnx {
namespace {

constexpr int64_t kLongestMatrix = 1024;

/// Both are [..., 2], and broadcast.
Value complex_product(const Value& a, const Value& b) {
  const auto part = [](const Value& x, int i) { return ops::narrow(x, -1, i, 1); };
  const Value turned = ir::concat({unary(Op::Neg, part(b, 1)), part(b, 0)}, b->rank() - 1);
  return add(mul(part(a, 0), b), mul(part(a, 1), turned));
}

/// Unscaled transforms in one direction, along the last axis but one.
class Transform {
 public:
  Transform(Call& call, DType dtype, bool inverse)
      : call_(call), dtype_(dtype), sign_(inverse ? 1 : -1) {}

  /// The first `bins` of the transform of `x` padded to `length`, with `parts` 2, or 1 for their
  /// real parts alone. `x` may be real too.
  Value operator()(const Value& x, const Dim& length, const Dim& bins, int64_t parts) const {
    if (length.bounds().max <= kLongestMatrix) return by_matrix(x, length, bins, parts);
    const Value padded = ops::pad_to(ops::pad_to(x, x->rank() - 2, length, 0), x->rank() - 1, 2, 0);
    // A symbolic length has no known factor.
    const int64_t known = length.constant().value_or(1);
    auto factor = static_cast<int64_t>(std::sqrt(known));
    while (known % factor != 0) --factor;
    const Value y =
        factor > 1 ? cooley_tukey(padded, factor, known / factor) : bluestein(padded, length);
    return ops::narrow(ops::narrow(y, -2, 0, bins), -1, 0, parts);
  }

 private:
  Value whole(const Value& x, int64_t length) const { return (*this)(x, length, length, 2); }

  /// The cosines of a list of `turns / period`: a constant if the sizes are, and else computed in
  /// each run. They are exact at the quarter turns, so that what should cancel does.
  Value cosines(const Value& turns, const Dim& period) const {
    const Value whole = ir::full({}, period, DType::I64);
    const Value phase = ops::apply(Op::Rem, {unary(Op::Abs, turns), whole});
    const Value to_quarter = sub(whole, mul(minimum(phase, sub(whole, phase)), 4));
    const bool is_static = to_quarter->known_at_load();
    const DType dtype = is_static ? DType::F64 : dtype_;
    const Value share = div(ir::cast(to_quarter, dtype), ir::cast(whole, dtype));
    const Value list = ir::cast(unary(Op::Sin, mul(share, std::numbers::pi / 2)), dtype_);
    return is_static ? call_.constant(tabulate({list}, call_.budget()).front())
                     : ir::materialise(list);
  }

  static Value counting(const Dim& count) { return ir::iota({count}, 0, DType::I64); }

  /// [count, 2]: points on the unit circle, `turns / period` of the way round.
  Value roots(const Value& turns, const Dim& period) const {
    const Value quarters = mul(turns, 4 * sign_);
    const auto part = [&](const Dim& lag) {
      return ops::unsqueeze(cosines(sub(quarters, ir::full({}, lag, DType::I64)), 4 * period), 1);
    };
    return ir::concat({part(0), part(period)}, 1);
  }

  Value by_matrix(const Value& x, const Dim& length, const Dim& bins, int64_t parts) const {
    const Value table =
        cosines(counting(4 * length), 4 * length);  // A quarter turn is whole steps.
    const Dims shape{x->dim(-2), x->dim(-1), bins, parts};
    const auto counter = [&](int axis) { return ir::iota(shape, axis, DType::I32); };
    const Value quarter = ir::full({}, length, DType::I32);
    // An imaginary input is a quarter turn ahead, and an imaginary result a quarter turn behind.
    const Value angle =
        add(mul(mul(counter(0), counter(2)), 4 * sign_), mul(sub(counter(1), counter(3)), quarter));
    const Value matrix = ir::gather(table, ops::apply(Op::Rem, {angle, mul(quarter, 4)}), 0);
    const int axis = x->rank() - 2;
    const Value y = ops::matmul(merge_axes(x, axis, axis + 2),
                                ir::reshape(matrix, {shape[0] * shape[1], bins * parts}));
    return split_axis(y, axis, {bins, parts});
  }

  /// A Cooley-Tukey step: views the samples as a matrix, and transforms along each axis in turn.
  Value cooley_tukey(const Value& x, int64_t rows, int64_t columns) const {
    const auto transposed = [](const Value& v) { return ops::swap_axes(v, -3, -2); };
    const int axis = x->rank() - 2;
    const Value place = counting(rows * columns);
    const Value twiddles =
        roots(mul(div(place, rows), ops::apply(Op::Rem, {place, rows})), rows * columns);
    const Value half_done =
        complex_product(whole(transposed(split_axis(x, axis, {rows, columns})), rows),
                        ir::reshape(twiddles, {columns, rows, 2}));
    return merge_axes(transposed(whole(transposed(half_done), columns)), axis, axis + 2);
  }

  /// Bluestein's algorithm for any length: a convolution, done by FFTs of a power of two.
  Value bluestein(const Value& x, const Dim& length) const {
    const auto padded =
        static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(2 * length.bounds().max)));
    const Value chirp = roots(mul(counting(length), counting(length)), 2 * length);
    const Value distance = minimum(counting(padded), sub(padded, counting(padded)));
    const Value filter = roots(sub(0, mul(distance, distance)), 2 * length);
    const Value spectrum =
        complex_product(whole(complex_product(x, chirp), padded), whole(filter, padded));
    const Value convolved = Transform(call_, dtype_, sign_ < 0)(spectrum, padded, length, 2);
    return complex_product(div(convolved, padded), chirp);
  }

  Call& call_;
  DType dtype_;
  int64_t sign_;
};

/// Transforms [batch..., samples, 1 or 2], truncated or zero-padded to `length`. A one-sided
/// transform takes real samples, and its inverse returns real samples.
Value fourier(Call& call, const Value& signal, const Dim& length, bool inverse, bool onesided) {
  if (decide_less(length, 1)) {
    fail(ErrorKind::InvalidArgument, "length {} is not positive", decide_value(length));
  }
  call.budget().spend_elements(length.bounds().max);
  const int64_t parts = decide_value(signal->dim(-1));
  if (onesided ? parts != (inverse ? 2 : 1) : parts != 1 && parts != 2) {
    fail(ErrorKind::InvalidArgument, "the last axis of {} does not suit this transform",
         ir::type_of(signal));
  }
  const bool to_real = onesided && inverse;
  const Dim half = length / 2 + 1;
  const Dim& most = to_real ? half : length;
  const Dim samples = decide_less(most, signal->dim(-2)) ? most : signal->dim(-2);
  const Value period = ir::full({}, length, DType::I32);
  Value x = widened(ops::narrow(signal, -2, 0, samples));
  if (to_real) {  // Each bin also stands for its mirror image, unless it is its own.
    const Value twice = mul(ir::iota({samples, 1}, 0, DType::I32), 2);
    x = where(ops::equal(ops::apply(Op::Rem, {twice, period}), 0), x, mul(x, 2));
  }
  Value y = Transform(call, x->dtype(), inverse)(x, length, onesided && !inverse ? half : length,
                                                 to_real ? 1 : 2);
  if (parts == 1) {
    // The phase jumps by a full turn with the sign of a zero, so make these zeros +0: the imaginary
    // part of a real signal's bin that is its own mirror image, and any sum of nothing but zeros.
    const Dims bins = extents(y, y->rank() - 2);
    const Value twice = mul(ir::iota(bins, 0, DType::I32), 2);
    const Value is_zero = both(ops::equal(ops::apply(Op::Rem, {twice, period}), 0),
                               ops::equal(ir::iota(bins, 1, DType::I32), 1));
    y = ops::with_zeros_as(where(is_zero, 0, y), 0);
  }
  return inverse ? div(y, ir::cast(period, y->dtype())) : y;
}

Value dft(Call& call) {
  const int rank = call[0]->rank();
  const int axis = call.has(2) ? ops::normalise_axis("axis", call.scalar(2).as_int(), rank)
                               : call.axis(rank, call.opset() < 20 ? 1 : -2);
  if (axis == rank - 1) fail(ErrorKind::InvalidArgument, "the last axis cannot be transformed");
  const bool inverse = call.flag("inverse");
  const bool onesided = call.flag("onesided");
  const Dim& samples = call[0]->dim(axis);
  const Dim implied = inverse && onesided ? 2 * (samples - 1) : samples;
  const Value y = fourier(call, move_axis(call[0], axis, -2), call.has(1) ? call.dim(1) : implied,
                          inverse, onesided);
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
