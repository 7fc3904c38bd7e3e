#include "base/os/input_file.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <utility>

namespace weft {
namespace {

#ifdef __APPLE__
constexpr auto kWriteTime = &stat::st_mtimespec;
constexpr auto kStatusTime = &stat::st_ctimespec;
#else
constexpr auto kWriteTime = &stat::st_mtim;
constexpr auto kStatusTime = &stat::st_ctim;
#endif

bool is_same_time(const timespec& a, const timespec& b) {
  return a.tv_sec == b.tv_sec && a.tv_nsec == b.tv_nsec;
}

}  // namespace

struct InputFile::State {
  // Without O_NONBLOCK, opening a pipe that has no writer would never return.
  explicit State(std::string name)
      : path(std::move(name)), descriptor(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)) {}
  State(const State&) = delete;
  State& operator=(const State&) = delete;
  ~State() {
    if (descriptor >= 0) close(descriptor);
  }

  std::string path;
  int descriptor;
  struct stat opened{};
};

InputFile::InputFile(const std::string& path) : state_(std::make_unique<State>(path)) {
  struct stat& status = state_->opened;
  if (state_->descriptor < 0 || fstat(state_->descriptor, &status) != 0) cannot_read(path, errno);
  if (S_ISDIR(status.st_mode)) cannot_read(path, "it is a folder", EISDIR);
  if (!S_ISREG(status.st_mode)) cannot_read(path, "it is a pipe or a device; save it as a file");
}

InputFile::~InputFile() = default;

size_t InputFile::size() const { return static_cast<size_t>(state_->opened.st_size); }

int InputFile::read(size_t offset, std::span<std::byte> destination) const {
  constexpr size_t kLargestRead = 1 << 30;  // macOS refuses more than 2 GiB.
  while (!destination.empty()) {
    const ssize_t count =
        pread(state_->descriptor, destination.data(), std::min(destination.size(), kLargestRead),
              static_cast<off_t>(offset));
    if (count < 0 && errno == EINTR) continue;
    if (count <= 0) return count < 0 ? errno : ENODATA;
    offset += count;
    destination = destination.subspan(count);
  }
  return 0;
}

bool InputFile::has_changed() const {
  const struct stat& opened = state_->opened;
  struct stat now{};
  if (fstat(state_->descriptor, &now) != 0) cannot_read(state_->path, errno);
  if (now.st_size != opened.st_size || !is_same_time(now.*kWriteTime, opened.*kWriteTime)) {
    return true;
  }
  if (is_same_time(now.*kStatusTime, opened.*kStatusTime)) return false;
  // A writer may have restored mtime, as `cp -p` can. A new ctime shows that, unless a new name,
  // link, mode or owner explains it.
  struct stat named{};
  const bool has_moved = stat(state_->path.c_str(), &named) != 0 || named.st_ino != now.st_ino;
  return !has_moved && now.st_nlink == opened.st_nlink && now.st_mode == opened.st_mode &&
         now.st_uid == opened.st_uid && now.st_gid == opened.st_gid;
}

bool InputFile::is_scarce() const {
  rlimit limit{};
  return getrlimit(RLIMIT_NOFILE, &limit) == 0 &&
         static_cast<rlim_t>(state_->descriptor) > limit.rlim_cur / 2;
}

}  // namespace weft
