// FileImage: a file's contents in memory, read on demand. It avoids mmap of the file, which would
// show later writes to the file, and raise SIGBUS once the file is truncated.
#pragma once

#include <algorithm>
#include <atomic>
#include <map>
#include <memory>
#include <mutex>
#include <string>

#include "base/deferred_bytes.h"

namespace weft {

class InputFile;

/// All bytes come from the version of the file that was opened. Reading a new part of a file that
/// has since changed in place throws InvalidFile.
class FileImage final : public DeferredBytes {
 public:
  /// Throws InvalidFile, naming `path` and the cause, unless it is a readable regular file.
  explicit FileImage(std::string path);
  ~FileImage() override;

  /// The address range of the contents. A part that is not loaded holds zeros.
  Bytes place() const { return {memory_.get(), memory_.get_deleter().size}; }
  /// Loads all of the file.
  Bytes bytes() const { return load(place()); }
  /// Loads the first `count` bytes, or as many as there are.
  Bytes head(size_t count) const { return load(place().first(std::min(count, place().size()))); }

  Bytes load(Bytes part) const override;
  Bytes peek(Bytes part, std::vector<std::byte>& buffer) const override;

 private:
  struct Unmap {
    void operator()(std::byte* memory) const;
    size_t size;
  };

  /// The first byte from `offset` on that is not loaded. These three methods need `mutex_` held.
  size_t next_gap(size_t offset) const;
  void mark_loaded(size_t start, size_t end) const;
  void read(size_t offset, std::span<std::byte> destination) const;

  std::string path_;
  std::unique_ptr<std::byte, Unmap> memory_{nullptr, {0}};
  mutable std::mutex mutex_;
  mutable std::unique_ptr<InputFile> file_;  // Null once all is loaded.
  mutable std::map<size_t, size_t> loaded_;  // Each range's end, by its start. No two touch.
  mutable std::atomic<bool> is_whole_ = false;
};

/// Records the paths that this thread opens as a FileImage during the log's lifetime.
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
