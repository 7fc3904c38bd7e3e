// Where elements lie in a row-major array, as lists of concrete positions.
#pragma once

#include <weft/array.h>

#include <vector>

#include "base/scalar.h"

namespace weft::reference {

using Strides = std::vector<int64_t>;
using Positions = std::vector<int64_t>;

int64_t element_count(const Shape& shape);
Strides row_major_strides(const Shape& shape);

/// `first + dot(coordinates, strides)` for all coordinates in `shape`, in row-major order.
Positions positions(const Shape& shape, const Strides& strides, int64_t first = 0);

/// An array cut into lanes, each of which runs over some axes while the others stay fixed.
struct Lanes {
  Lanes(const Shape& shape, const std::vector<int>& axes);

  Positions starts;   // Of each lane.
  Positions offsets;  // Of each element, from its lane's start.
};

Scalar element(const Array& array, int64_t position);

/// An array while it is being written. It starts as zeros.
class ArrayBuilder {
 public:
  ArrayBuilder(DType dtype, Shape shape);

  int64_t size() const { return static_cast<int64_t>(bytes_.size() / width_); }
  /// Converts `value` to the array's type.
  void set(int64_t position, const Scalar& value);
  template <typename T>
  void assign(const std::vector<T>& values) {
    for (int64_t i = 0; i < std::ssize(values); ++i) set(i, values[i]);
  }
  void fill(const Scalar& value);
  /// `source` has the array's type.
  void copy(int64_t position, const Array& source, int64_t source_position, int64_t count = 1);
  Array finish() &&;

 private:
  DType dtype_;
  size_t width_;
  Shape shape_;
  std::vector<std::byte> bytes_;
};

}  // namespace weft::reference
