#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>

namespace weft {

/// A file that takes the place of `path` only when committed, and then whole. Devices and pipes,
/// which cannot be replaced, are written directly.
class AtomicFile {
 public:
  explicit AtomicFile(const std::string& path);
  ~AtomicFile();
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;

  void write(std::span<const std::byte> bytes);
  void commit();

  /// The number of bytes written so far.
  uint64_t size() const { return size_; }

 private:
  std::string destination_;
  std::string temporary_;  // Empty when writing directly, and after the commit.
  int descriptor_ = -1;
  uint64_t size_ = 0;
};

}  // namespace weft
