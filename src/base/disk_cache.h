// A key-value cache on disk, one file for each entry, shared between processes.
#pragma once

#include <atomic>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace weft {

/// The folder `name` in `$WEFT_CACHE_DIR`, or else in Weft's part of the user's cache folder. Empty
/// if that variable is "off", or if the user has no such folder.
std::string cache_folder(std::string_view name);

/// Any thread or process may use a folder at any time. An I/O failure is a miss, never an error.
class DiskCache {
 public:
  /// With an empty `folder`, nothing is kept. Values stored under another `version` are absent.
  /// Beyond about `most_bytes`, the least recently used entries are deleted.
  DiskCache(std::string folder, uint32_t version, int64_t most_bytes)
      : folder_(std::move(folder)), version_(version), most_bytes_(most_bytes) {}

  std::optional<std::string> load(std::string_view key) const;
  /// Returns whether the value was written.
  bool store(std::string_view key, std::string_view value);

 private:
  std::string path_of(std::string_view key) const;
  std::string header_of(std::string_view key, std::string_view value) const;
  void evict() const;

  std::string folder_;
  uint32_t version_;
  int64_t most_bytes_;
  std::atomic<int64_t> bytes_until_eviction_ = 0;
};

}  // namespace weft
