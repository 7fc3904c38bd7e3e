// InputFile: a regular file that is open for reading, and that others may replace or delete.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <system_error>

#include "base/error.h"

namespace weft {

class InputFile {
 public:
  /// Throws InvalidFile, naming `path` and the cause, unless it is a readable regular file.
  explicit InputFile(const std::string& path);
  ~InputFile();
  InputFile(const InputFile&) = delete;
  InputFile& operator=(const InputFile&) = delete;

  /// When it was opened.
  size_t size() const;
  /// Returns an `errno`, or zero if all was read. Several threads may read at once.
  int read(size_t offset, std::span<std::byte> destination) const;
  /// Whether the file was written in place since it was opened.
  bool has_changed() const;
  /// Whether the process is running out of open files, as a model with one for each tensor can.
  bool is_scarce() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

[[noreturn]] inline void cannot_read(const std::string& path, std::string_view cause,
                                     int code = 0) {
  throw Error(ErrorKind::InvalidFile, fmt::format("cannot read {}: {}", path, cause), code);
}

[[noreturn]] inline void cannot_read(const std::string& path, int code) {
  cannot_read(path, std::generic_category().message(code), code);
}

}  // namespace weft
