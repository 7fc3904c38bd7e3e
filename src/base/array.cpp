#include <weft/array.h>

#include "base/error.h"
#include "base/scalar.h"
#include "base/text.h"

namespace weft {

Array::Array(DType dtype, Shape shape, std::vector<std::byte> bytes) {
  const auto owner = std::make_shared<const std::vector<std::byte>>(std::move(bytes));
  *this = borrow(dtype, std::move(shape), *owner, owner);
}

Array Array::borrow(DType dtype, Shape shape, std::span<const std::byte> bytes,
                    std::shared_ptr<const void> owner) {
  size_t expected = size_of(dtype);
  for (const int64_t extent : shape) {
    if (extent < 0 || __builtin_mul_overflow(expected, extent, &expected)) {
      fail(ErrorKind::InvalidArgument, "{} is not a valid shape", list_of(shape));
    }
  }
  if (expected != bytes.size()) {
    fail(ErrorKind::InvalidArgument, "a {} array of shape {} takes {} bytes, but {} were given",
         name_of(dtype), list_of(shape), expected, bytes.size());
  }
  Array array;
  array.dtype_ = dtype;
  array.shape_ = std::move(shape);
  array.bytes_ = bytes;
  array.owner_ = std::move(owner);
  return array;
}

Array Array::astype(DType dtype) const {
  if (dtype == dtype_) return *this;
  const auto count = static_cast<size_t>(size());
  std::vector<std::byte> converted(count * size_of(dtype));
  for (size_t i = 0; i < count; ++i) {
    Scalar::load(dtype_, &bytes_[i * size_of(dtype_)])
        .to(dtype)
        .store(&converted[i * size_of(dtype)]);
  }
  return {dtype, shape_, std::move(converted)};
}

}  // namespace weft
