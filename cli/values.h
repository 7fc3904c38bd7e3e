// Values: reads the elements of an array of any type as numbers.
#pragma once

#include <weft/array.h>

#include <string>

namespace weft::cli {

class Values {
 public:
  /// Wide enough for every int64 and every double.
  using Number = long double;

  explicit Values(const Array& array);

  int64_t size() const { return array_.size(); }
  Number operator[](int64_t index) const;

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
