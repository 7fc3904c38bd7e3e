#include "onnx/external_data.h"

#include <algorithm>

#include "base/error.h"
#include "base/mapped_file.h"
#include "base/placeholder.h"

namespace weft::onnx {
namespace {

bool stays_inside(std::string_view location) {
  return !location.empty() && location.front() != '/' &&
         location.find('\0') == std::string_view::npos &&
         fmt::format("/{}/", location).find("/../") == std::string::npos;
}

}  // namespace

FileOpener files_beside(const std::string& path) {
  return [folder = path.substr(0, path.rfind('/') + 1)](std::string_view location) {
    const auto file = MappedFile::open(folder + std::string(location));
    return FileBytes{file->bytes(), file};
  };
}

const std::optional<FileBytes>& ExternalData::open(std::string_view location) {
  if (const auto found = files_.find(location); found != files_.end()) return found->second;
  if (!opener_) {
    fail(ErrorKind::InvalidFile, "its data is in '{}', but a model read from memory has no folder",
         location);
  }
  if (!stays_inside(location)) {
    fail(ErrorKind::InvalidFile, "external data '{}' is not a path inside the model's folder",
         location);
  }
  std::optional<FileBytes> file = opener_(location);
  // An empty file is right for empty tensors, and too short for any other.
  if (file && !file->bytes.empty()) check_not_placeholder(file->bytes, location);
  return files_.emplace(location, std::move(file)).first->second;
}

}  // namespace weft::onnx
