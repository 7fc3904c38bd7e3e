// Helpers for binary file formats: a bounds-checked reader, and integer encoding.
#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "base/error.h"

namespace weft::formats {

using Bytes = std::span<const std::byte>;

inline std::string_view as_text(Bytes bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

inline Bytes as_bytes(std::string_view text) { return std::as_bytes(std::span(text)); }

constexpr size_t kMaxStoredAxes = 64;  // NumPy's own limit.

[[noreturn]] inline void refuse_damaged() {
  fail(ErrorKind::InvalidFile, "the file is truncated or corrupt; download or save it again");
}

/// A cursor over untrusted bytes. Going past their end is an InvalidFile error.
class ByteReader {
 public:
  explicit ByteReader(Bytes bytes, std::endian order = std::endian::little)
      : rest_(bytes), order_(order) {}

  /// A reader that starts `offset` bytes further on.
  ByteReader at(uint64_t offset) const {
    ByteReader reader = *this;
    reader.skip(offset);
    return reader;
  }

  Bytes rest() const { return rest_; }
  bool at_end() const { return rest_.empty(); }

  Bytes take(uint64_t count) {
    if (count > rest_.size()) refuse_damaged();
    const Bytes taken = rest_.first(count);
    rest_ = rest_.subspan(count);
    return taken;
  }

  void skip(uint64_t count) { take(count); }

  /// An unsigned integer of `width` bytes.
  uint64_t integer(size_t width) {
    const Bytes digits = take(width);
    uint64_t value = 0;
    for (size_t i = 0; i < width; ++i) {
      const std::byte digit = digits[order_ == std::endian::big ? i : width - 1 - i];
      value = value << 8 | std::to_integer<uint64_t>(digit);
    }
    return value;
  }

 private:
  Bytes rest_;
  std::endian order_;
};

/// Appends the low `width` bytes of `value`, little-endian.
inline void append_integer(std::string& out, uint64_t value, size_t width) {
  for (size_t i = 0; i < width; ++i) out.push_back(static_cast<char>(value >> (8 * i)));
}

}  // namespace weft::formats
