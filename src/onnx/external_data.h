// ONNX external data: finds and opens the files that hold a model's tensors, and refuses paths that
// leave the model's folder.
#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>

#include "base/deferred_bytes.h"

namespace weft::onnx {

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

/// A tensor whose elements lie in another file.
struct ExternalTensor {
  std::string_view location;  // A path within the model's folder.
  DType dtype;
  Shape shape;
  uint64_t offset;
  size_t length;
};

using ExternalReader = std::function<Array(const ExternalTensor&)>;

/// Throws unless `location` stays within the model's folder.
void check_location(std::string_view location);
/// Throws unless the tensor is whole in its file, which has `size` bytes and starts with `head`.
void check_file(const ExternalTensor& tensor, std::span<const std::byte> head, uint64_t size);

/// Opens a file beside `path`. Model caches are made of symbolic links, so a link is followed if it
/// ends in that folder, in the folder of the file that `path` links to, or in the cache's store.
FileBytes open_beside(const std::string& path, std::string_view location);
/// Reads tensors from the files beside `path`, and opens each once.
ExternalReader tensors_beside(const std::string& path);

/// An ONNX file's bytes, and the reader of its external data.
struct ModelFile {
  /// Only the raw data of tensors may be deferred.
  FileBytes contents;
  /// If it is empty, any external data is an error.
  ExternalReader read_external;
};

}  // namespace weft::onnx
