#include "base/os/model_files.h"

#include <algorithm>

#include "base/error.h"
#include "base/os/file_image.h"
#include "base/os/files.h"
#include "base/placeholder.h"

namespace weft {
namespace {

bool stays_inside(std::string_view location) {
  std::string path = fmt::format("/{}/", location);
  std::ranges::replace(path, '\\', '/');  // As some web servers read it.
  // There a colon names a drive, or a file's hidden stream.
  if (kSystem == System::Windows && path.find(':') != path.npos) return false;
  return path[1] != '/' && path.find('\0') == path.npos && path.find("/../") == path.npos;
}

/// Hugging Face's cache keeps each file in a folder "blobs", beside one of the folders that lead to
/// the model: that of its repository, or the cache's own.
bool belongs_to(const std::string& folder, const std::string& file) {
  const size_t store = file.rfind("/blobs/");
  return !folder.empty() && (file.starts_with(folder) ||
                             (store != file.npos && folder.starts_with(file.substr(0, store + 1))));
}

}  // namespace

void check_location(std::string_view location) {
  if (stays_inside(location)) return;
  fail(ErrorKind::InvalidFile,
       "external data '{}' is not a path inside the model's folder; save the model again with "
       "its data beside it",
       location);
}

FileBytes open_beside(const std::string& path, std::string_view location) {
  check_location(location);
  const std::string given = folder_of(path) + std::string(location);
  const std::string real = real_path(given);
  if (real.empty()) {
    fail(ErrorKind::InvalidFile, "cannot find its data, {}; put that file beside the model", given);
  }
  const std::string folder = real_path(folder_of(path) + ".");
  if (!belongs_to(folder.ends_with('/') ? folder : folder + "/", real + "/") &&
      !belongs_to(folder_of(real_path(path)), real)) {
    fail(ErrorKind::InvalidFile,
         "{} is a link out of the model's folder, to {}; if that is its data, copy it there", given,
         real);
  }
  const auto file = std::make_shared<const FileImage>(real);
  file->head(kSignatureBytes);
  return {file->place(), file, file.get()};
}

}  // namespace weft
