#include "onnx/external_data.h"

#include <algorithm>
#include <cstdlib>

#include "base/error.h"
#include "base/os/file_image.h"
#include "base/placeholder.h"

namespace weft::onnx {
namespace {

bool stays_inside(std::string_view location) {
  std::string path = fmt::format("/{}/", location);
  std::ranges::replace(path, '\\', '/');  // As some web servers read it.
  return path[1] != '/' && path.find('\0') == path.npos && path.find("/../") == path.npos;
}

/// Includes the trailing slash.
std::string folder_of(const std::string& path) { return path.substr(0, path.rfind('/') + 1); }

/// The absolute path, with symbolic links resolved. Empty if there is no such file.
std::string resolved(const std::string& path) {
  const std::unique_ptr<char, decltype(&std::free)> real(::realpath(path.c_str(), nullptr),
                                                         &std::free);
  return real ? real.get() : "";
}

/// Hugging Face's cache keeps each file in a folder "blobs", beside one of the folders that lead to
/// the model: that of its repository, or the cache's own.
bool belongs_to(const std::string& folder, const std::string& file) {
  const size_t store = file.rfind("/blobs/");
  return !folder.empty() && (file.starts_with(folder) ||
                             (store != file.npos && folder.starts_with(file.substr(0, store + 1))));
}

}  // namespace

FileOpener files_beside(const std::string& path) {
  return [path](std::string_view location) {
    const std::string given = folder_of(path) + std::string(location);
    const std::string real = resolved(given);
    if (real.empty()) {
      fail(ErrorKind::InvalidFile, "cannot find its data, {}; put that file beside the model",
           given);
    }
    const std::string folder = resolved(folder_of(path) + ".");
    if (!belongs_to(folder == "/" ? folder : folder + "/", real + "/") &&
        !belongs_to(folder_of(resolved(path)), real)) {
      fail(ErrorKind::InvalidFile,
           "{} is a link out of the model's folder, to {}; if that is its data, copy it there",
           given, real);
    }
    const auto file = std::make_shared<const FileImage>(real);
    file->head(kSignatureBytes);
    return FileBytes{file->place(), file, file.get()};
  };
}

const std::optional<FileBytes>& ExternalData::open(std::string_view location) {
  if (const auto found = files_.find(location); found != files_.end()) return found->second;
  if (!opener_) {
    fail(ErrorKind::InvalidFile,
         "its data is in '{}', but a model read from memory has no folder; load it by its path",
         location);
  }
  if (!stays_inside(location)) {
    fail(ErrorKind::InvalidFile,
         "external data '{}' is not a path inside the model's folder; save the model again with "
         "its data beside it",
         location);
  }
  std::optional<FileBytes> file = opener_(location);
  // An empty file is right for empty tensors, and too short for any other.
  if (file && !file->bytes.empty()) check_not_placeholder(file->bytes, location);
  return files_.emplace(location, std::move(file)).first->second;
}

}  // namespace weft::onnx
