#include "base/conversion.h"

#include <cmath>

#include "base/array.h"
#include "base/error.h"
#include "base/scalar.h"
#include "base/text.h"

namespace weft {
namespace {

/// The type's maximum needs its own test: it rounds up to a double that saturates back to it.
bool fits_a_double(const Scalar& value) {
  if (is_float(value.dtype()) || size_of(value.dtype()) < sizeof(double)) return true;
  return Scalar(value.as_double()).to(value.dtype()) == value &&
         value != Scalar::highest(value.dtype());
}

bool survives(const Scalar& before, const Scalar& after) {
  const int floats = (is_float(before.dtype()) ? 1 : 0) + (is_float(after.dtype()) ? 1 : 0);
  if (floats == 2) return std::isinf(before.as_double()) == std::isinf(after.as_double());
  return before.as_double() == after.as_double() &&
         (floats == 0 || (fits_a_double(before) && fits_a_double(after)));
}

}  // namespace

Array convert_input(const Array& array, DType dtype, std::string_view input) {
  if (array.dtype() == dtype) return array;
  std::vector<std::byte> bytes(array.size() * size_of(dtype));
  for (int64_t i = 0; i < array.size(); ++i) {
    const Scalar before = Scalar::at(array, i);
    const Scalar after = before.to(dtype);
    if (!survives(before, after)) {
      fail(ErrorKind::InvalidArgument,
           "input '{}' takes {}, which cannot hold the {} value {} at {}; convert the array first",
           input, name_of(dtype), name_of(array.dtype()), before.to_string(),
           list_of(coordinates_of(i, array.shape())));
    }
    after.store(&bytes[i * size_of(dtype)]);
  }
  return {dtype, array.shape(), std::move(bytes)};
}

std::string describe_conversion(DType from, DType to, std::string_view input) {
  return fmt::format("converted from {} to {} for input '{}'", name_of(from), name_of(to), input);
}

}  // namespace weft
