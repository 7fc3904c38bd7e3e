#include <weft/ops.h>

#include <algorithm>

#include "api/tensor/expression.h"
#include "api/tensor/promotion.h"
#include "base/error.h"
#include "ops/ops.h"

namespace weft {
namespace {

Tensor filled(std::string_view op, const Shape& shape, const Number& value, DType dtype,
              const Device& device) {
  return api::generate(op, device, [&] {
    return api::convert(ir::full(api::checked_dims(shape), api::to_scalar(value)), dtype);
  });
}

/// Unsigned, since the distance between two int64 values need not be one.
int64_t step_count(int64_t start, int64_t stop, int64_t step) {
  if (step == 0) fail(ErrorKind::InvalidArgument, "the step is zero");
  if (step > 0 ? stop <= start : stop >= start) return 0;
  const uint64_t distance =
      static_cast<uint64_t>(std::max(start, stop)) - static_cast<uint64_t>(std::min(start, stop));
  const uint64_t stride = step > 0 ? step : -static_cast<uint64_t>(step);
  return static_cast<int64_t>(std::min<uint64_t>((distance - 1) / stride + 1, INT64_MAX));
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
  return api::generate("arange", device, [&] {
    const Dims shape = api::checked_dims({step_count(start, stop, step)});
    return ir::cast(ops::add(ops::mul(ir::iota(shape, 0, DType::I64), step), start), dtype);
  });
}

}  // namespace weft
