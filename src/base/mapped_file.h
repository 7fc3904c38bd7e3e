#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string>

namespace weft {

/// A whole file, mapped read-only. Share it as the `owner` of arrays that borrow its bytes.
class MappedFile {
 public:
  /// Throws InvalidFile, naming `path` and the cause, unless it is a readable regular file.
  static std::shared_ptr<const MappedFile> open(const std::string& path);

  explicit MappedFile(const std::string& path);
  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;
  ~MappedFile();

  std::span<const std::byte> bytes() const { return {static_cast<const std::byte*>(data_), size_}; }

 private:
  void* data_ = nullptr;
  size_t size_ = 0;
};

}  // namespace weft
