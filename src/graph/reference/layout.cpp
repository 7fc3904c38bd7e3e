#include "graph/reference/layout.h"

#include <algorithm>
#include <cstring>
#include <numeric>

#include "base/dims.h"

namespace weft::reference {

int64_t element_count(const Shape& shape) {
  return std::accumulate(shape.begin(), shape.end(), int64_t{1}, std::multiplies());
}

Strides row_major_strides(const Shape& shape) {
  Strides strides(shape.size());
  std::exclusive_scan(shape.rbegin(), shape.rend(), strides.rbegin(), int64_t{1},
                      std::multiplies());
  return strides;
}

Positions positions(const Shape& shape, const Strides& strides, int64_t first) {
  if (element_count(shape) == 0) return {};
  Positions outer{first};
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    Positions inner;
    inner.reserve(outer.size() * shape[axis]);
    for (const int64_t start : outer) {
      for (int64_t i = 0; i < shape[axis]; ++i) inner.push_back(start + i * strides[axis]);
    }
    outer = std::move(inner);
  }
  return outer;
}

Lanes::Lanes(const Shape& shape, const std::vector<int>& axes) {
  const Strides strides = row_major_strides(shape);
  Shape others = shape;
  for (const int axis : axes) others[axis] = 1;
  starts = positions(others, strides);
  offsets = positions(pick(shape, axes), pick(strides, axes));
}

Scalar element(const Array& array, int64_t position) { return Scalar::at(array, position); }

ArrayBuilder::ArrayBuilder(DType dtype, Shape shape)
    : dtype_(dtype),
      width_(size_of(dtype)),
      shape_(std::move(shape)),
      bytes_(element_count(shape_) * width_) {}

void ArrayBuilder::set(int64_t position, const Scalar& value) {
  value.to(dtype_).store(&bytes_[position * width_]);
}

void ArrayBuilder::fill(const Scalar& value) {
  if (bytes_.empty()) return;
  set(0, value);
  for (size_t done = width_; done < bytes_.size(); done *= 2) {
    std::memcpy(&bytes_[done], bytes_.data(), std::min(done, bytes_.size() - done));
  }
}

void ArrayBuilder::copy(int64_t position, const Array& source, int64_t source_position,
                        int64_t count) {
  if (count == 0) return;
  std::memcpy(&bytes_[position * width_], &source.bytes()[source_position * width_],
              count * width_);
}

Array ArrayBuilder::finish() && { return {dtype_, std::move(shape_), std::move(bytes_)}; }

}  // namespace weft::reference
