#include "values.h"

#include <fmt/core.h>

#include <cstring>

#include "base/array.h"
#include "base/text.h"

namespace weft::cli {
namespace {

DType widened(DType dtype) {
  if (dtype == DType::F64 || dtype == DType::U64) return dtype;
  return is_float(dtype) ? DType::F32 : DType::I64;
}

}  // namespace

Values::Values(const Array& array) : array_(array.astype(widened(array.dtype()))) {}

template <typename T>
T Values::load(int64_t index) const {
  T value;
  std::memcpy(&value, &array_.bytes()[static_cast<size_t>(index) * sizeof(T)], sizeof(T));
  return value;
}

double Values::operator[](int64_t index) const {
  if (array_.dtype() == DType::F32) return load<float>(index);
  if (array_.dtype() == DType::F64) return load<double>(index);
  if (array_.dtype() == DType::U64) return static_cast<double>(load<uint64_t>(index));
  return static_cast<double>(load<int64_t>(index));
}

std::partial_ordering Values::compare(int64_t index, const Values& other,
                                      int64_t other_index) const {
  if (array_.dtype() == DType::U64)
    return load<uint64_t>(index) <=> other.load<uint64_t>(other_index);
  if (array_.dtype() == DType::I64)
    return load<int64_t>(index) <=> other.load<int64_t>(other_index);
  return (*this)[index] <=> other[other_index];
}

std::string Values::text(int64_t index) const {
  if (array_.dtype() == DType::F32) return fmt::format("{}", load<float>(index));
  if (array_.dtype() == DType::F64) return fmt::format("{}", load<double>(index));
  if (array_.dtype() == DType::U64) return std::to_string(load<uint64_t>(index));
  return std::to_string(load<int64_t>(index));
}

std::string Values::position(int64_t index) const {
  return list_of(coordinates_of(index, array_.shape()));
}

}  // namespace weft::cli
