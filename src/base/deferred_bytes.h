// Arrays whose elements stay in a file until they are needed. `Array::bytes` loads all of them for
// good, so code that needs only a part, or needs it only once, uses the functions here.
#pragma once

#include <weft/array.h>

namespace weft {

/// Memory that has its addresses, but not yet its contents. Safe to use from several threads.
class DeferredBytes {
 public:
  using Bytes = std::span<const std::byte>;

  virtual ~DeferredBytes() = default;

  /// Fills `part` of the memory, if that has not been done, and returns it.
  virtual Bytes load(Bytes part) const = 0;
  /// The contents of `part`. Unless it is loaded, they are read into `buffer` instead.
  virtual Bytes peek(Bytes part, std::vector<std::byte>& buffer) const = 0;

  /// Marks an array that borrows from the memory of `source`, if there is one.
  static Array defer(Array array, const DeferredBytes* source) {
    array.deferred_ = source;
    return array;
  }

  // These take any array. Offsets and counts are in bytes.

  /// Where the elements lie. They may not be there yet.
  static Bytes place_of(const Array& array) { return array.bytes_; }
  /// The same array, whose `bytes` is as quick as any other's.
  static Array loaded(const Array& array) {
    array.bytes();
    return defer(array, nullptr);
  }
  static Bytes load(const Array& array, size_t offset, size_t count) {
    const Bytes part = array.bytes_.subspan(offset, count);
    return array.deferred_ != nullptr ? array.deferred_->load(part) : part;
  }
  static Bytes peek(const Array& array, size_t offset, size_t count,
                    std::vector<std::byte>& buffer) {
    const Bytes part = array.bytes_.subspan(offset, count);
    return array.deferred_ != nullptr ? array.deferred_->peek(part, buffer) : part;
  }
};

}  // namespace weft
