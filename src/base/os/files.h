// File and stream queries, and folder locks, which the C++ library lacks.
#pragma once

#include <cstdio>
#include <string>

namespace weft {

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
  int descriptor_;
};

}  // namespace weft
