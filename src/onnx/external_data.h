#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>

#include "base/mapped_file.h"

namespace weft::onnx {

/// The files that hold the tensors of one ONNX file. Each is mapped once.
class ExternalData {
 public:
  /// Without the path of the file that refers to them, there are none.
  explicit ExternalData(std::optional<std::string> referrer) : referrer_(std::move(referrer)) {}

  /// `location` must stay within the referrer's folder. Symbolic links in that folder are followed,
  /// because model caches are made of them.
  std::shared_ptr<const MappedFile> open(std::string_view location);

 private:
  std::optional<std::string> referrer_;
  std::map<std::string, std::shared_ptr<const MappedFile>, std::less<>> files_;
};

/// Throws if `bytes` are what a failed download leaves: nothing, a Git LFS pointer or a web page.
void check_not_placeholder(std::span<const std::byte> bytes, std::string_view subject);

}  // namespace weft::onnx
