// Writes a file atomically: the new contents replace `path` on commit, with the old permissions.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>

#include "base/os/platform.h"

namespace weft {

/// Paths that cannot be replaced are written directly: a device, a pipe, or an open descriptor such
/// as /dev/stdout. Errors do not name the path.
///
/// A process that is killed leaves a hidden file beside `path`, which a later writer deletes.
/// Windows deletes it at once.
class AtomicFile {
 public:
  explicit AtomicFile(const std::string& path);
  ~AtomicFile();
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;

  void write(std::span<const std::byte> bytes);
  /// After a loss of power, `path` has either the old contents or the new.
  void commit();
  /// After a loss of power, `path` has the new contents.
  void commit_durably();

  /// The number of bytes written so far.
  uint64_t size() const { return size_; }

 private:
  std::string destination_;
  std::string temporary_;  // Empty when writing directly, and after the commit.
  NativeFile descriptor_{};
  uint64_t size_ = 0;
};

}  // namespace weft
