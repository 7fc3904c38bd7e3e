#include "base/os/atomic_file.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <climits>
#include <cstdio>
#include <ctime>
#include <memory>
#include <mutex>
#include <set>
#include <system_error>
#include <tuple>
#include <utility>

#include "base/error.h"
#include "base/os/files.h"

namespace weft {
namespace {

constexpr std::string_view kTemporaryPrefix = ".weft-";
constexpr std::string_view kTemporarySuffix = ".tmp";
constexpr time_t kMinute = 60;

void check(bool succeeded) {
  if (succeeded) return;
  const int code = errno;
  throw Error(ErrorKind::InvalidFile, "cannot write: " + std::generic_category().message(code),
              code);
}

bool names_a_descriptor(std::string_view path) {
  return path.starts_with("/dev/fd/") || path.starts_with("/proc/self/fd/");
}

/// Renaming onto a symbolic link would replace the link, not its target. The target need not exist.
std::string follow_links(std::string path) {
  constexpr int kMaxLinks = 40;
  std::array<char, PATH_MAX> buffer{};
  for (int links = 0; !names_a_descriptor(path); ++links) {
    const ssize_t length = readlink(path.c_str(), buffer.data(), buffer.size());
    if (length <= 0) break;
    errno = ELOOP;
    check(links < kMaxLinks);
    const std::string target(buffer.data(), static_cast<size_t>(length));
    path = target.starts_with('/') ? target : folder_of(path) + target;
  }
  return path;
}

/// Listing a large folder is slow, so a process sweeps each folder at most once a minute.
bool is_due_for_sweeping(const std::string& folder) {
  struct Swept {
    std::mutex mutex;
    time_t minute = 0;
    std::set<std::string> folders;
  };
  static Swept& swept = *new Swept;  // Threads may outlive the static objects.
  const time_t minute = std::time(nullptr) / kMinute;
  const std::lock_guard lock(swept.mutex);
  if (std::exchange(swept.minute, minute) != minute) swept.folders.clear();
  return swept.folders.insert(folder).second;
}

/// A live writer holds a lock on its file. The age test covers the moment before a writer takes the
/// lock, and writers on other machines, whose locks do not show here.
void remove_if_abandoned(const std::string& path) {
  const int descriptor = open(path.c_str(), O_WRONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
  if (descriptor < 0) return;
  struct stat status{};
  if (fstat(descriptor, &status) == 0 && status.st_mtime + kMinute < std::time(nullptr) &&
      flock(descriptor, LOCK_EX | LOCK_NB) == 0) {
    unlink(path.c_str());
  }
  close(descriptor);
}

void sweep_temporaries(const std::string& folder) {
  if (!is_due_for_sweeping(folder)) return;
  const std::unique_ptr<DIR, int (*)(DIR*)> listing(opendir((folder + ".").c_str()), closedir);
  while (const dirent* entry = listing ? readdir(listing.get()) : nullptr) {
    const std::string_view name = entry->d_name;
    if (name.starts_with(kTemporaryPrefix) && name.ends_with(kTemporarySuffix)) {
      remove_if_abandoned(folder + entry->d_name);
    }
  }
}

std::string temporary_name() {
  static std::atomic<uint64_t> count = 0;
  return fmt::format("{}{}-{}{}", kTemporaryPrefix, getpid(), count++, kTemporarySuffix);
}

bool sync_to_disk(int descriptor) {
#ifdef F_FULLFSYNC
  // On macOS, fsync stops at the drive's cache. Not every file system has this stronger request.
  if (fcntl(descriptor, F_FULLFSYNC) == 0) return true;
#endif
  return fsync(descriptor) == 0;
}

/// Best effort: the user or the file system may not allow it.
void copy_permissions(const struct stat& old, int descriptor) {
  if (fchown(descriptor, old.st_uid, old.st_gid) != 0) {
    std::ignore = fchown(descriptor, static_cast<uid_t>(-1), old.st_gid);
  }
  fchmod(descriptor, old.st_mode & 0777);
}

}  // namespace

AtomicFile::AtomicFile(const std::string& path) {
  errno = ENOENT;
  check(!path.empty() && path.find('\0') == std::string::npos);
  destination_ = follow_links(path);
  struct stat old{};
  const bool exists = stat(path.c_str(), &old) == 0;
  if (names_a_descriptor(destination_) || (exists && !S_ISREG(old.st_mode))) {
    descriptor_ = open(path.c_str(), O_WRONLY | O_APPEND | O_CLOEXEC);
    check(descriptor_ >= 0);
    return;
  }
  check(!exists || access(path.c_str(), W_OK) == 0);

  // In the same folder, because renaming is atomic only within a file system.
  const std::string folder = folder_of(destination_);
  sweep_temporaries(folder);
  const mode_t permissions = exists ? old.st_mode & 0700 : 0666;
  do {
    temporary_ = folder + temporary_name();
    descriptor_ = open(temporary_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, permissions);
  } while (descriptor_ < 0 && errno == EEXIST);
  check(descriptor_ >= 0);
  flock(descriptor_, LOCK_EX | LOCK_NB);
  if (exists) copy_permissions(old, descriptor_);
}

AtomicFile::~AtomicFile() {
  if (!temporary_.empty()) unlink(temporary_.c_str());
  close(descriptor_);
}

void AtomicFile::write(std::span<const std::byte> bytes) {
  size_ += bytes.size();
  constexpr size_t kLargestWrite = 1 << 30;  // macOS refuses more than 2 GiB.
  while (!bytes.empty()) {
    const ssize_t written =
        ::write(descriptor_, bytes.data(), std::min(bytes.size(), kLargestWrite));
    if (written < 0 && errno == EINTR) continue;
    check(written >= 0);
    bytes = bytes.subspan(static_cast<size_t>(written));
  }
}

void AtomicFile::commit() {
  if (temporary_.empty()) return;
  check(sync_to_disk(descriptor_));  // First, or the name could reach the disk before the contents.
  check(std::rename(temporary_.c_str(), destination_.c_str()) == 0);
  temporary_.clear();
}

void AtomicFile::commit_durably() {
  if (temporary_.empty()) return;
  commit();
  // Not every file system can sync a folder, and it is too late to report an error.
  const int folder =
      open((folder_of(destination_) + ".").c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (folder < 0) return;
  sync_to_disk(folder);
  close(folder);
}

}  // namespace weft
