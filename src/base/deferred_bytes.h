// Lazily loaded arrays, whose elements stay in a file until needed. `Array::bytes` loads and keeps
// all of them, so code that needs only a part, or needs it only once, uses the functions here.
#pragma once

#include <weft/array.h>

#include <optional>

#include "base/remote_bytes.h"

namespace weft {

/// Memory that is reserved, but filled only on demand. Safe to use from several threads.
class DeferredBytes {
 public:
  using Bytes = std::span<const std::byte>;

  virtual ~DeferredBytes() = default;

  /// Fills `part` of the memory, if that has not been done, and returns it.
  virtual Bytes load(Bytes part) const = 0;
  /// The contents of `part`. A part that is not loaded is read into `buffer`, and stays unloaded.
  virtual Bytes peek(Bytes part, std::vector<std::byte>& buffer) const = 0;
  /// Where `part` starts, if only a device can fetch it. The two functions above then throw.
  virtual std::optional<RemoteBytes> remote_start(Bytes /*part*/) const { return std::nullopt; }

  /// Marks an array that borrows from the memory of `source`, if there is one.
  static Array defer(Array array, const DeferredBytes* source) {
    array.deferred_ = source;
    return array;
  }

  // The functions below take any array, deferred or not. Offsets and counts are in bytes.

  /// The array's address range, which may not be loaded yet.
  static Bytes place_of(const Array& array) { return array.bytes_; }
  static std::optional<RemoteBytes> remote(const Array& array) {
    return array.deferred_ != nullptr ? array.deferred_->remote_start(array.bytes_) : std::nullopt;
  }
  /// Loads the array, and returns a handle whose `bytes()` no longer checks for loading.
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
