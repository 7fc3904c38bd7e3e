// ONNX external data: the tensors of a model that lie in other files.
#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>

#include "base/os/model_files.h"

namespace weft::onnx {

/// A tensor whose elements lie in another file.
struct ExternalTensor {
  std::string_view location;  // A path within the model's folder.
  DType dtype;
  Shape shape;
  uint64_t offset;
  size_t length;
};

using ExternalReader = std::function<Array(const ExternalTensor&)>;

/// Throws unless the tensor is whole in its file, which has `size` bytes and starts with `head`.
void check_file(const ExternalTensor& tensor, std::span<const std::byte> head, uint64_t size);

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
