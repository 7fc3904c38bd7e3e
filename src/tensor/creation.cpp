#include <algorithm>
#include <cmath>

#include "base/math.h"
#include "graph/ops/rearrange.h"
#include "graph/ops/scatter.h"
#include "tensor/op_support.h"

namespace weft {
namespace {

Tensor filled(std::string_view op, const Shape& shape, const Number& value, DType dtype,
              const Device& device) {
  return detail::generate(op, device, [&] {
    return detail::convert(ir::full(detail::checked_dims(shape), detail::to_scalar(value)), dtype);
  });
}

/// Computes in uint64, since the distance between two int64 values may overflow int64.
int64_t step_count(int64_t start, int64_t stop, int64_t step) {
  if (step == 0) fail(ErrorKind::InvalidArgument, "the step is zero");
  if (step > 0 ? stop <= start : stop >= start) return 0;
  const uint64_t distance =
      static_cast<uint64_t>(std::max(start, stop)) - static_cast<uint64_t>(std::min(start, stop));
  const uint64_t stride = step > 0 ? step : -static_cast<uint64_t>(step);
  return static_cast<int64_t>(std::min<uint64_t>((distance - 1) / stride + 1, INT64_MAX));
}

bool is_whole(double number) { return std::abs(number) <= 0x1p53 && number == std::floor(number); }

/// `start + floor(i * (stop - start) / last)`, for which float32 has too few digits.
Value whole_points(const Dims& shape, int64_t start, int64_t stop, int64_t last) {
  const int64_t stride = floor_div(stop - start, last);
  const Value steps = ir::iota(shape, 0, DType::I64);
  const Value carried = ops::div(ops::mul(steps, stop - start - stride * last), last);
  return ops::add(ops::add(ops::mul(steps, stride), carried), start);
}

}  // namespace

Tensor zeros(const Shape& shape, DType dtype, const Device& device) {
  return filled("zeros", shape, 0, dtype, device);
}

Tensor ones(const Shape& shape, DType dtype, const Device& device) {
  return filled("ones", shape, 1, dtype, device);
}

Tensor full(const Shape& shape, Number value, DType dtype, const Device& device) {
  return filled("full", shape, value, dtype, device);
}

Tensor arange(int64_t stop, DType dtype, const Device& device) {
  return arange(0, stop, 1, dtype, device);
}

Tensor arange(int64_t start, int64_t stop, int64_t step, DType dtype, const Device& device) {
  return detail::generate("arange", device, [&] {
    const Dims shape = detail::checked_dims({step_count(start, stop, step)});
    return ir::cast(ops::add(ops::mul(ir::iota(shape, 0, DType::I64), step), start), dtype);
  });
}

Tensor linspace(double start, double stop, int64_t count, DType dtype, const Device& device) {
  return detail::generate("linspace", device, [&] {
    const Dims shape = detail::checked_dims({count});
    const int64_t last = std::max<int64_t>(count - 1, 1);
    if (is_integer(dtype) && is_whole(start) && is_whole(stop)) {
      return ir::cast(
          whole_points(shape, static_cast<int64_t>(start), static_cast<int64_t>(stop), last),
          dtype);
    }
    const Value steps = ir::iota(shape, 0, dtype == DType::F64 ? dtype : DType::F32);
    const double step = (stop - start) / static_cast<double>(last);
    // Each half counts from its own end, so that both ends are exact.
    const Value points =
        ops::where(ops::less(ops::mul(steps, 2), last), ops::add(ops::mul(steps, step), start),
                   ops::add(ops::mul(ops::sub(steps, last), step), stop));
    return ir::cast(is_integer(dtype) ? ops::unary(Op::Floor, points) : points, dtype);
  });
}

Tensor eye(int64_t rows, int64_t columns, int64_t diagonal, DType dtype, const Device& device) {
  return detail::generate("eye", device, [&] {
    return ir::cast(
        ops::equal(ops::diagonal_numbers(detail::checked_dims({rows, columns})), diagonal), dtype);
  });
}

Tensor tri(int64_t rows, int64_t columns, int64_t diagonal, DType dtype, const Device& device) {
  return detail::generate("tri", device, [&] {
    return ir::cast(
        ops::less_equal(ops::diagonal_numbers(detail::checked_dims({rows, columns})), diagonal),
        dtype);
  });
}

Tensor zeros_like(const Tensor& x) { return zeros(x.shape(), x.dtype(), x.device()); }
Tensor ones_like(const Tensor& x) { return ones(x.shape(), x.dtype(), x.device()); }

Tensor full_like(const Tensor& x, Number value) {
  return filled("full_like", x.shape(), value, x.dtype(), x.device());
}

Tensor one_hot(const Tensor& indices, int64_t classes, DType dtype) {
  return derive("one_hot", indices, [&](const Value& v) {
    const Value numbers = ir::iota(detail::checked_dims({classes}), 0, DType::I64);
    return ir::cast(ops::equal(ops::unsqueeze(ops::checked_indices(v, classes), -1), numbers),
                    dtype);
  });
}

}  // namespace weft
