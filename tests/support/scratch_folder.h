#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace weft::testing {

/// A new folder, removed with its contents at the end of the scope.
class ScratchFolder {
 public:
  ScratchFolder();
  ~ScratchFolder();
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;

  /// The path of `name` in the folder. The folders on the way to it are made.
  std::string path(const std::string& name) const;
  /// Returns the file's path.
  std::string write(const std::string& name, std::string_view contents) const;
  /// The names at the top level, sorted.
  std::vector<std::string> names() const;

 private:
  std::string root_;
};

std::string read_file(const std::string& path);

}  // namespace weft::testing
