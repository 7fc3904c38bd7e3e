#include "base/atomic_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <system_error>
#include <utility>

#include "base/error.h"

namespace weft {
namespace {

void check(bool succeeded) {
  if (succeeded) return;
  fail(ErrorKind::InvalidFile, "cannot write: {}", std::generic_category().message(errno));
}

/// Renaming onto a symbolic link would replace the link instead of its target.
std::string follow_links(const std::string& path) {
  std::array<char, PATH_MAX> resolved{};
  return realpath(path.c_str(), resolved.data()) != nullptr ? resolved.data() : path;
}

/// In the same folder, because renaming is atomic only within a file system.
std::string temporary_beside(const std::string& path) {
  static std::atomic<uint64_t> count = 0;
  return fmt::format("{}.weft-{}-{}.tmp", path.substr(0, path.rfind('/') + 1), getpid(), count++);
}

}  // namespace

AtomicFile::AtomicFile(const std::string& path) {
  struct stat old{};
  const bool exists = stat(path.c_str(), &old) == 0;
  if (exists && !S_ISREG(old.st_mode)) {
    descriptor_ = open(path.c_str(), O_WRONLY | O_CLOEXEC);
  } else {
    check(!exists || access(path.c_str(), W_OK) == 0);
    destination_ = follow_links(path);
    const mode_t permissions = exists ? old.st_mode & 0777 : 0666;
    do {
      temporary_ = temporary_beside(destination_);
      descriptor_ = open(temporary_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, permissions);
    } while (descriptor_ < 0 && errno == EEXIST);
  }
  check(descriptor_ >= 0);
}

AtomicFile::~AtomicFile() {
  if (descriptor_ >= 0) close(descriptor_);
  if (!temporary_.empty()) unlink(temporary_.c_str());
}

void AtomicFile::write(std::span<const std::byte> bytes) {
  size_ += bytes.size();
  while (!bytes.empty()) {
    const ssize_t written = ::write(descriptor_, bytes.data(), bytes.size());
    if (written < 0 && errno == EINTR) continue;
    check(written >= 0);
    bytes = bytes.subspan(static_cast<size_t>(written));
  }
}

void AtomicFile::commit() {
  if (temporary_.empty()) return;
  check(fsync(descriptor_) == 0);
  check(close(std::exchange(descriptor_, -1)) == 0);
  check(std::rename(temporary_.c_str(), destination_.c_str()) == 0);
  temporary_.clear();
}

}  // namespace weft
