// Values: reads the elements of an array of any type as numbers.
#pragma once

#include <weft/array.h>

#include <compare>
#include <string>

namespace weft::cli {

class Values {
 public:
  explicit Values(const Array& array);

  int64_t size() const { return array_.size(); }
  /// An integer beyond 2^53 is rounded.
  double operator[](int64_t index) const;
  /// Compares exactly, with an element of `other`, which has the same type.
  std::partial_ordering compare(int64_t index, const Values& other, int64_t other_index) const;

  /// The element with as few digits as tell it from its neighbours.
  std::string text(int64_t index) const;
  /// The element's coordinates, as "[0, 2]".
  std::string position(int64_t index) const;

 private:
  template <typename T>
  T load(int64_t index) const;

  Array array_;  // F32, F64, I64 or U64.
};

}  // namespace weft::cli
