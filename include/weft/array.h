/// Array: an immutable array in host memory, for inputs, outputs and files.
#pragma once

#include <weft/dtype.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

namespace weft {

using Shape = std::vector<int64_t>;

class DeferredBytes;

/// An immutable, row-major array in host memory. Copies share the elements.
class Array {
 public:
  /// An empty float32 array of shape [0].
  Array() = default;

  /// Takes over `bytes`, which must hold exactly the elements of `shape`.
  Array(DType dtype, Shape shape, std::vector<std::byte> bytes);

  /// Copies `values`.
  template <typename T>
  Array(const Shape& shape, const std::vector<T>& values)
      : Array(dtype_of<T>(), shape, to_bytes(values)) {}

  /// Refers to `bytes` without a copy. They must not change while the array lives; `owner` is kept
  /// for as long, and may be null.
  static Array borrow(DType dtype, Shape shape, std::span<const std::byte> bytes,
                      std::shared_ptr<const void> owner);

  DType dtype() const { return dtype_; }
  const Shape& shape() const { return shape_; }

  /// The number of elements.
  int64_t size() const { return static_cast<int64_t>(bytes_.size() / size_of(dtype_)); }

  /// The elements, little-endian. They need not be aligned.
  std::span<const std::byte> bytes() const { return deferred_ != nullptr ? load() : bytes_; }

  /// The same values in another type. Floats round to nearest, and to integers towards zero;
  /// integers wrap.
  Array astype(DType dtype) const;

  /// A copy of the elements, converted as by `astype`.
  template <typename T>
  std::vector<T> to_vector() const {
    const Array converted = astype(dtype_of<T>());
    std::vector<Stored<T>> values(static_cast<size_t>(size()));
    std::ranges::copy(converted.bytes(), reinterpret_cast<std::byte*>(values.data()));
    if constexpr (std::is_same_v<T, bool>) {
      return {values.begin(), values.end()};
    } else {
      return values;
    }
  }

 private:
  friend class DeferredBytes;

  template <typename T>
  using Stored = std::conditional_t<std::is_same_v<T, bool>, uint8_t, T>;

  template <typename T>
  static std::vector<std::byte> to_bytes(const std::vector<T>& values) {
    if constexpr (std::is_same_v<T, bool>) {
      return to_bytes(std::vector<uint8_t>(values.begin(), values.end()));
    } else {
      const auto bytes = std::as_bytes(std::span(values));
      return {bytes.begin(), bytes.end()};
    }
  }

  std::span<const std::byte> load() const;

  DType dtype_ = DType::F32;
  Shape shape_ = {0};
  std::span<const std::byte> bytes_;
  std::shared_ptr<const void> owner_;
  const DeferredBytes* deferred_ = nullptr;  // Of a weight that is still in its model's file.
};

using NamedArrays = std::map<std::string, Array>;

}  // namespace weft
