#include "base/os/files.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <memory>

#include "base/error.h"

namespace weft {
namespace {

bool leads_to(const std::string& path, const struct stat& file) {
  struct stat found{};
  return stat(path.c_str(), &found) == 0 && !S_ISCHR(found.st_mode) &&
         found.st_dev == file.st_dev && found.st_ino == file.st_ino;
}

}  // namespace

std::string real_path(const std::string& path) {
  const std::unique_ptr<char, decltype(&std::free)> real(realpath(path.c_str(), nullptr),
                                                         &std::free);
  return real ? real.get() : "";
}

bool is_terminal(std::FILE* stream) { return isatty(fileno(stream)) != 0; }

bool is_same_file(const std::string& a, const std::string& b) {
  struct stat file{};
  return stat(b.c_str(), &file) == 0 && leads_to(a, file);
}

bool is_standard_output(const std::string& path) {
  struct stat file{};
  return fstat(STDOUT_FILENO, &file) == 0 && leads_to(path, file);
}

std::string read_stream(const std::string& path, size_t limit) {
  // Without O_NONBLOCK, opening a pipe that has no writer would never return.
  const int file = open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC);
  ssize_t count = file < 0 || fcntl(file, F_SETFL, 0) != 0 ? -1 : 1;
  std::string bytes;
  std::array<char, 4096> block{};
  while (count > 0 && bytes.size() <= limit) {
    count = read(file, block.data(), block.size());
    if (count > 0) bytes.append(block.data(), count);
  }
  const int cause = errno;
  if (file >= 0) close(file);
  if (count < 0) fail(ErrorKind::InvalidFile, "cannot read {}: {}", path, std::strerror(cause));
  return bytes;
}

FolderLock::FolderLock(const std::string& folder)
    : descriptor_(open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC)) {
  while (descriptor_ >= 0 && flock(descriptor_, LOCK_EX) != 0 && errno == EINTR) continue;
}

FolderLock::~FolderLock() {
  if (descriptor_ >= 0) close(descriptor_);
}

}  // namespace weft
