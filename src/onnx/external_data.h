// ONNX external data: finds and opens the files that hold a model's tensors, and refuses paths that
// leave the model's folder.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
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

/// Opens the file at a path within a model's folder, or returns nothing to leave its tensors
/// unread.
using FileOpener = std::function<std::optional<FileBytes>(std::string_view location)>;

/// Opens the files beside `path`. Model caches are made of symbolic links, so a link is followed if
/// it ends in that folder, in the folder of the file that `path` links to, or in the cache's store.
FileOpener files_beside(const std::string& path);

/// An ONNX file's bytes, and the opener for its external data.
struct ModelFile {
  /// Only the raw data of tensors may be deferred.
  FileBytes contents;
  /// May be empty.
  FileOpener open_external;
};

/// The files that hold the tensors of one ONNX file. Each is opened once.
class ExternalData {
 public:
  /// With an empty `opener`, any external data is an error.
  explicit ExternalData(FileOpener opener) : opener_(std::move(opener)) {}

  /// `location` must stay within the model's folder.
  const std::optional<FileBytes>& open(std::string_view location);

 private:
  FileOpener opener_;
  std::map<std::string, std::optional<FileBytes>, std::less<>> files_;
};

}  // namespace weft::onnx
