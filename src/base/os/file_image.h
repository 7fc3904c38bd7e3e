// A file's contents in memory, read as they are needed. A mapping would do that too, but it shows
// whatever is written to the file later, and raises SIGBUS once the file is truncated.
#pragma once

#include <algorithm>
#include <atomic>
#include <map>
#include <memory>
#include <mutex>
#include <string>

#include "base/deferred_bytes.h"

namespace weft {

/// Every byte that it gives is of the version that was opened. To read a further part of a file
/// that has changed in place since then throws InvalidFile.
class FileImage final : public DeferredBytes {
 public:
  /// Throws InvalidFile, naming `path` and the cause, unless it is a readable regular file.
  explicit FileImage(std::string path);
  ~FileImage() override;

  /// Where the contents lie. A part that is not loaded holds zeros.
  Bytes place() const { return {memory_.get(), memory_.get_deleter().size}; }
  /// Loads all of the file.
  Bytes bytes() const { return load(place()); }
  /// Loads the first `count` bytes, or as many as there are.
  Bytes head(size_t count) const { return load(place().first(std::min(count, place().size()))); }

  Bytes load(Bytes part) const override;
  Bytes peek(Bytes part, std::vector<std::byte>& buffer) const override;

 private:
  struct OpenFile;
  struct Unmap {
    void operator()(std::byte* memory) const;
    size_t size;
  };

  // These need the lock.
  /// The first byte from `offset` on that is not loaded.
  size_t next_gap(size_t offset) const;
  void mark_loaded(size_t start, size_t end) const;
  void read(size_t offset, std::span<std::byte> destination) const;
  bool has_changed() const;

  std::string path_;
  std::unique_ptr<std::byte, Unmap> memory_{nullptr, {0}};
  mutable std::mutex mutex_;
  mutable std::unique_ptr<OpenFile> file_;   // Null once all is loaded.
  mutable std::map<size_t, size_t> loaded_;  // Each range's end, by its start. No two touch.
  mutable std::atomic<bool> is_whole_ = false;
};

/// While it lives, it lists the files that this thread opens as a FileImage.
class ReadLog {
 public:
  ReadLog();
  ReadLog(const ReadLog&) = delete;
  ReadLog& operator=(const ReadLog&) = delete;
  ~ReadLog();

  const std::vector<std::string>& paths() const { return paths_; }

 private:
  friend class FileImage;

  ReadLog* outer_;
  std::vector<std::string> paths_;
};

}  // namespace weft
