#include "base/disk_cache.h"

#include <algorithm>
#include <vector>

#include "base/error.h"
#include "base/math.h"
#include "base/os/atomic_file.h"
#include "base/os/files.h"
#include "base/os/path.h"
#include "base/os/process.h"

namespace weft {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kCacheSuffix = ".weft-cache";

fs::path folder_in_variable(const char* name) {
  return native_path(environment_variable(name).value_or(""));
}

fs::path user_cache_folder() {
  // The XDG specification says to ignore relative paths.
  if (fs::path xdg = folder_in_variable("XDG_CACHE_HOME"); xdg.is_absolute()) return xdg;
  if (kSystem == System::Windows) return folder_in_variable("LOCALAPPDATA");
  const fs::path home = folder_in_variable("HOME");
  if (home.empty()) return {};
  return home / (kSystem == System::MacOs ? "Library/Caches" : ".cache");
}

/// The space that a file takes on most disks.
int64_t occupied_bytes(uintmax_t size) { return round_up(static_cast<int64_t>(size), 4096); }

}  // namespace

std::string cache_folder(std::string_view name) {
  const fs::path chosen = folder_in_variable("WEFT_CACHE_DIR");
  if (chosen == "off") return {};
  if (!chosen.empty()) return path_text(chosen / name);
  const fs::path user = user_cache_folder();
  return user.empty() ? std::string() : path_text(user / "weft" / name);
}

std::string DiskCache::path_of(std::string_view key) const {
  return fmt::format("{}/{:016x}{}", folder_, hash_combine(hash_text(key), version_), kCacheSuffix);
}

// A file is this header and then the value. The header's length depends only on the key.
std::string DiskCache::header_of(std::string_view key, std::string_view value) const {
  return fmt::format("weft cache {:08x} {:016x} {:016x}\n{}\n", version_, value.size(),
                     hash_text(value), key);
}

std::optional<std::string> DiskCache::load(std::string_view key) const {
  if (folder_.empty()) return std::nullopt;
  const fs::path path = native_path(path_of(key));
  std::error_code ignored;
  // The size is -1 for anything but a regular file.
  const auto size = static_cast<int64_t>(fs::file_size(path, ignored));
  if (size < 0 || size > most_bytes_) return std::nullopt;
  std::string contents;
  try {
    contents = read_stream(path_of(key), most_bytes_);
  } catch (const Error&) {
    return std::nullopt;
  }
  std::string value = contents.substr(std::min(header_of(key, {}).size(), contents.size()));
  if (!contents.starts_with(header_of(key, value))) return std::nullopt;
  fs::last_write_time(path, fs::file_time_type::clock::now(), ignored);  // Marks it as used.
  return value;
}

bool DiskCache::store(std::string_view key, std::string_view value) {
  if (folder_.empty()) return false;
  const std::string contents = header_of(key, value).append(value);
  const int64_t bytes = occupied_bytes(contents.size());
  if (bytes > most_bytes_) return false;
  std::error_code ignored;
  fs::create_directories(native_path(folder_), ignored);
  const fs::path path = native_path(path_of(key));
  // AtomicFile would write through a link or a pipe at this path, so remove it.
  const fs::file_status old = fs::symlink_status(path, ignored);
  if (fs::exists(old) && !fs::is_regular_file(old)) fs::remove(path, ignored);
  try {
    AtomicFile file(path_of(key));
    file.write(std::as_bytes(std::span(contents)));
    file.commit();
  } catch (const Error&) {
    return false;
  }
  // Listing the folder is slow, so the cache may overflow by a sixteenth between evictions.
  if (bytes_until_eviction_.fetch_sub(bytes) < bytes) {
    bytes_until_eviction_ = most_bytes_ / 16;
    evict();
  }
  return true;
}

void DiskCache::evict() const {
  struct File {
    fs::file_time_type used;
    int64_t bytes;
    fs::path path;
  };
  std::vector<File> files;
  std::error_code failed;
  for (fs::directory_iterator entry(native_path(folder_), failed), end; !failed && entry != end;
       entry.increment(failed)) {
    if (entry->path().extension() != kCacheSuffix) continue;
    std::error_code gone;  // Another process may be evicting too.
    const uintmax_t size = entry->file_size(gone);
    if (!gone) files.push_back({entry->last_write_time(gone), occupied_bytes(size), entry->path()});
  }
  std::ranges::sort(files, std::greater{}, &File::used);
  int64_t total = 0;
  for (const File& file : files) {
    total += file.bytes;
    if (total > most_bytes_) fs::remove(file.path, failed);
  }
}

}  // namespace weft
