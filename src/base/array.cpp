#include "base/array.h"

#include <utility>

#include "base/deferred_bytes.h"
#include "base/error.h"
#include "base/os/platform.h"
#include "base/scalar.h"
#include "base/text.h"

namespace weft {

std::optional<size_t> byte_count(DType dtype, const Shape& shape) {
  auto count = static_cast<int64_t>(size_of(dtype));
  for (const int64_t extent : shape) {
    if (extent < 0 || multiply_overflows(count, std::max<int64_t>(extent, 1), count)) {
      return std::nullopt;
    }
  }
  if (std::ranges::count(shape, 0) > 0) return 0;
  return std::in_range<size_t>(count) ? std::optional(static_cast<size_t>(count)) : std::nullopt;
}

Shape coordinates_of(int64_t index, Shape shape) {
  for (auto axis = shape.rbegin(); axis != shape.rend(); ++axis) {
    index /= std::exchange(*axis, index % *axis);
  }
  return shape;
}

Array::Array(DType dtype, Shape shape, std::vector<std::byte> bytes) {
  const auto owner = std::make_shared<const std::vector<std::byte>>(std::move(bytes));
  *this = borrow(dtype, std::move(shape), *owner, owner);
}

Array Array::borrow(DType dtype, Shape shape, std::span<const std::byte> bytes,
                    std::shared_ptr<const void> owner) {
  const std::optional<size_t> expected = byte_count(dtype, shape);
  if (!expected) fail(ErrorKind::InvalidArgument, "{} is not a valid shape", list_of(shape));
  if (*expected != bytes.size()) {
    fail(ErrorKind::InvalidArgument, "a {} array of shape {} takes {} bytes, but {} were given",
         name_of(dtype), list_of(shape), *expected, bytes.size());
  }
  Array array;
  array.dtype_ = dtype;
  array.shape_ = std::move(shape);
  array.bytes_ = bytes;
  array.owner_ = std::move(owner);
  return array;
}

std::span<const std::byte> Array::load() const { return deferred_->load(bytes_); }

Array Array::astype(DType dtype) const {
  if (dtype == dtype_) return *this;
  const auto count = static_cast<size_t>(size());
  const std::span<const std::byte> source = bytes();
  std::vector<std::byte> converted(count * size_of(dtype));
  for (size_t i = 0; i < count; ++i) {
    Scalar::load(dtype_, &source[i * size_of(dtype_)])
        .to(dtype)
        .store(&converted[i * size_of(dtype)]);
  }
  return {dtype, shape_, std::move(converted)};
}

}  // namespace weft
