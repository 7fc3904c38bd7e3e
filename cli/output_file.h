// OutputFile: the file that a command saves, with checks against overwriting the command's inputs.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/os/file_image.h"

namespace weft::cli {

/// An empty path means no file. Construct it before reading any other file.
class OutputFile {
 public:
  /// Throws if `path` cannot be written. If it is standard output, the command's report goes to
  /// standard error instead.
  explicit OutputFile(std::string path);

  /// In lower case, with its dot. Empty if the name has none, or only a number, as "out.1" has.
  std::string extension() const;

  /// Call it once all files are open. Throws if saving would replace one of them or `also_read`, or
  /// if the name has an extension that is not among `extensions`.
  void check(const std::vector<std::string>& extensions, const std::string& also_read = "") const;

  /// On any error, a file that was at the path stays as it was.
  void save_text(std::string_view text) const;

 private:
  std::string path_;
  ReadLog read_;
};

}  // namespace weft::cli
