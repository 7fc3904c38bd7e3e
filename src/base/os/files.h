// File and stream queries, and folder locks, which the C++ library lacks. Paths are UTF-8.
#pragma once

#include <cstdio>
#include <string>

#include "base/os/platform.h"

namespace weft {

/// The part of `path` up to and including its last separator. Empty if it has none.
inline std::string folder_of(const std::string& path) {
  return path.substr(0, path.find_last_of(kSystem == System::Windows ? "/\\:" : "/") + 1);
}

/// The absolute path, with links resolved and forward slashes. Empty if there is no such file.
std::string real_path(const std::string& path);

bool is_terminal(std::FILE* stream);

/// Whether both paths lead to one file or pipe. Character devices, such as /dev/null, never match.
bool is_same_file(const std::string& a, const std::string& b);
bool is_standard_output(const std::string& path);

/// Reads a file or a pipe to its end, but stops once it has more than `limit` bytes.
std::string read_stream(const std::string& path, size_t limit);

/// An exclusive lock between processes. It does nothing on a file system without locks.
class FolderLock {
 public:
  explicit FolderLock(const std::string& folder);
  ~FolderLock();
  FolderLock(const FolderLock&) = delete;
  FolderLock& operator=(const FolderLock&) = delete;

 private:
  NativeFile descriptor_;
};

}  // namespace weft
