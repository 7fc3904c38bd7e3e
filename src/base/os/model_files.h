// Opens the further files that a model names, and refuses paths that leave the model's folder.
#pragma once

#include <memory>
#include <string>

#include "base/deferred_bytes.h"

namespace weft {

/// A file's contents, and what keeps them alive.
struct FileBytes {
  std::span<const std::byte> bytes;
  std::shared_ptr<const void> owner;
  /// If set, large parts of `bytes` are not in memory until this object loads them.
  const DeferredBytes* deferred = nullptr;

  /// The array whose elements are `part` of the bytes.
  Array array(DType dtype, const Shape& shape, std::span<const std::byte> part) const {
    return DeferredBytes::defer(Array::borrow(dtype, shape, part, owner), deferred);
  }
};

/// Throws unless `location` stays within the model's folder.
void check_location(std::string_view location);

/// Opens a file beside `path`. Model caches are made of symbolic links, so a link is followed if it
/// ends in that folder, in the folder of the file that `path` links to, or in the cache's store.
FileBytes open_beside(const std::string& path, std::string_view location);
}  // namespace weft
