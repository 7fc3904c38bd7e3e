// Fourier transforms as products with constant matrices. A long one is made of short ones.
#include "onnx/ops/fourier.h"

#include <bit>
#include <cmath>
#include <numbers>

namespace weft::onnx {
namespace {

constexpr int64_t kLongestMatrix = 1024;

/// Exact at the quarter turns, so that what should cancel does.
double cosine_of_turns(int64_t numerator, int64_t denominator) {
  const int64_t phase = (numerator % denominator + denominator) % denominator;
  const int64_t to_quarter = denominator - 4 * std::min(phase, denominator - phase);
  return std::sin(std::numbers::pi / 2 * static_cast<double>(to_quarter) /
                  static_cast<double>(denominator));
}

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
  Value operator()(const Value& x, int64_t length, int64_t bins, int64_t parts) const {
    if (length <= kLongestMatrix) return by_matrix(x, length, bins, parts);
    const Value padded = ops::pad_to(ops::pad_to(x, x->rank() - 2, length, 0), x->rank() - 1, 2, 0);
    auto factor = static_cast<int64_t>(std::sqrt(length));
    while (length % factor != 0) --factor;
    const Value y =
        factor > 1 ? by_factors(padded, factor, length / factor) : by_chirp(padded, length);
    return ops::narrow(ops::narrow(y, -2, 0, bins), -1, 0, parts);
  }

 private:
  Value whole(const Value& x, int64_t length) const { return (*this)(x, length, length, 2); }

  Value table(const Shape& shape, const std::vector<double>& values) const {
    return call_.constant(Array(shape, values).astype(dtype_));
  }

  /// [count, 2]: points on the unit circle, `turns(i) / period` of the way round.
  Value roots(int64_t count, int64_t period, const std::function<int64_t(int64_t)>& turns) const {
    call_.budget().spend_elements(2 * count);
    std::vector<double> parts;
    for (int64_t i = 0; i < count; ++i) {
      const int64_t quarters = 4 * sign_ * (turns(i) % period);
      parts.push_back(cosine_of_turns(quarters, 4 * period));
      parts.push_back(cosine_of_turns(quarters - period, 4 * period));
    }
    return table({count, 2}, parts);
  }

  Value by_matrix(const Value& x, int64_t length, int64_t bins, int64_t parts) const {
    std::vector<double> cosines(4 * length);  // In steps that make a quarter turn whole.
    for (int64_t i = 0; i < 4 * length; ++i) cosines[i] = cosine_of_turns(i, 4 * length);
    const Dims shape{x->dim(-2), x->dim(-1), bins, parts};
    const auto counter = [&](int axis) { return ir::iota(shape, axis, DType::I32); };
    // An imaginary input is a quarter turn ahead, and an imaginary result a quarter turn behind.
    const Value angle =
        add(mul(mul(counter(0), counter(2)), 4 * sign_), mul(sub(counter(1), counter(3)), length));
    const Value matrix =
        ir::gather(table({4 * length}, cosines), ops::apply(Op::Rem, {angle, 4 * length}), 0);
    const int axis = x->rank() - 2;
    const Value y = ops::matmul(merge_axes(x, axis, axis + 2),
                                ir::reshape(matrix, {shape[0] * shape[1], bins * parts}));
    return split_axis(y, axis, {bins, parts});
  }

  /// Cooley and Tukey's step: the samples as a matrix, transformed along each axis in turn.
  Value by_factors(const Value& x, int64_t rows, int64_t columns) const {
    const auto transposed = [](const Value& v) { return ops::swap_axes(v, -3, -2); };
    const int axis = x->rank() - 2;
    const Value twiddles =
        roots(rows * columns, rows * columns, [&](int64_t i) { return i / rows * (i % rows); });
    const Value half_done =
        complex_product(whole(transposed(split_axis(x, axis, {rows, columns})), rows),
                        ir::reshape(twiddles, {columns, rows, 2}));
    return merge_axes(transposed(whole(transposed(half_done), columns)), axis, axis + 2);
  }

  /// Bluestein's way with a prime length: a convolution, by transforms of a power of two.
  Value by_chirp(const Value& x, int64_t length) const {
    const auto padded = static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(2 * length)));
    const Value chirp = roots(length, 2 * length, [](int64_t i) { return i * i; });
    const Value filter = roots(padded, 2 * length, [&](int64_t i) {
      const int64_t distance = std::min(i, padded - i);
      return -distance * distance;
    });
    const Value spectrum =
        complex_product(whole(complex_product(x, chirp), padded), whole(filter, padded));
    const Value convolved = Transform(call_, dtype_, sign_ < 0)(spectrum, padded, length, 2);
    return complex_product(div(convolved, padded), chirp);
  }

  Call& call_;
  DType dtype_;
  int64_t sign_;
};

}  // namespace

Value fourier(Call& call, const Value& signal, int64_t length, bool inverse, bool onesided) {
  if (length < 1) fail(ErrorKind::InvalidArgument, "length {} is not positive", length);
  call.budget().spend_elements(length);
  const int64_t parts = decide_value(signal->dim(-1));
  if (onesided ? parts != (inverse ? 2 : 1) : parts != 1 && parts != 2) {
    fail(ErrorKind::InvalidArgument, "the last axis of {} does not suit this transform",
         ir::type_of(signal));
  }
  const bool to_real = onesided && inverse;
  const int64_t half = length / 2 + 1;
  const int64_t samples = std::min(decide_value(signal->dim(-2)), to_real ? half : length);
  Value x = widened(ops::narrow(signal, -2, 0, samples));
  if (to_real) {  // Each bin also stands for its mirror image, unless it is its own.
    const Value twice = mul(ir::iota({samples, 1}, 0, DType::I32), 2);
    x = where(ops::equal(ops::apply(Op::Rem, {twice, length}), 0), x, mul(x, 2));
  }
  Value y = Transform(call, x->dtype(), inverse)(x, length, onesided && !inverse ? half : length,
                                                 to_real ? 1 : 2);
  if (parts == 1) {
    // A phase jumps by a turn with the sign of these zeros: the bins of a real signal that are
    // their own mirror image are real, and a sum of nothing but zeros is +0.
    const Dims bins = extents(y, y->rank() - 2);
    const Value twice = mul(ir::iota(bins, 0, DType::I32), 2);
    const Value is_zero = both(ops::equal(ops::apply(Op::Rem, {twice, length}), 0),
                               ops::equal(ir::iota(bins, 1, DType::I32), 1));
    y = ops::with_zeros_as(where(is_zero, 0, y), 0);
  }
  return inverse ? div(y, length) : y;
}

}  // namespace weft::onnx
