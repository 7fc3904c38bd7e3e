#include "base/os/file_image.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <future>
#include <system_error>
#include <utility>

#include "base/error.h"

namespace weft {
namespace {

constexpr size_t kBlockBytes = 16 << 10;
/// A file this small is read at once, so later changes to it do not matter.
constexpr size_t kSmallFileBytes = 4 << 20;

thread_local ReadLog* innermost_read_log = nullptr;

[[noreturn]] void cannot_read(const std::string& path, std::string_view cause, int code = 0) {
  throw Error(ErrorKind::InvalidFile, fmt::format("cannot read {}: {}", path, cause), code);
}

[[noreturn]] void cannot_read(const std::string& path, int code) {
  cannot_read(path, std::generic_category().message(code), code);
}

/// A model may have a file for each tensor, and so run out of descriptors.
bool are_descriptors_scarce(int newest) {
  rlimit limit{};
  return getrlimit(RLIMIT_NOFILE, &limit) == 0 && static_cast<rlim_t>(newest) > limit.rlim_cur / 2;
}

/// Gives `errno` or zero. It stops early at the end of the file.
int read_fully(int file, size_t offset, std::span<std::byte> destination) {
  while (!destination.empty()) {
    const ssize_t count =
        pread(file, destination.data(), destination.size(), static_cast<off_t>(offset));
    if (count < 0 && errno == EINTR) continue;
    if (count <= 0) return count < 0 ? errno : ENODATA;
    offset += count;
    destination = destination.subspan(count);
  }
  return 0;
}

/// `read_fully` on a few threads, as one cannot saturate the memory bus.
int read_in_parallel(int file, size_t offset, std::span<std::byte> destination) {
  constexpr size_t kSmallestShare = 1 << 20;
  constexpr size_t kMaxThreads = 6;
  const size_t threads = std::clamp<size_t>(destination.size() / kSmallestShare, 1, kMaxThreads);
  const size_t share = destination.size() / threads;
  std::vector<std::future<int>> others;
  for (size_t start = 0; others.size() + 1 < threads; start += share) {
    others.push_back(
        std::async(read_fully, file, offset + start, destination.subspan(start, share)));
  }
  const size_t last = others.size() * share;
  int error = read_fully(file, offset + last, destination.subspan(last));
  for (std::future<int>& other : others) error = std::max(error, other.get());
  return error;
}

bool is_same_time(const timespec& a, const timespec& b) {
  return a.tv_sec == b.tv_sec && a.tv_nsec == b.tv_nsec;
}

}  // namespace

struct FileImage::OpenFile {
  explicit OpenFile(int opened) : number(opened) {}
  OpenFile(const OpenFile&) = delete;
  OpenFile& operator=(const OpenFile&) = delete;
  ~OpenFile() {
    if (number >= 0) close(number);
  }

  int number;
  struct stat status{};  // When it was opened.
};

FileImage::~FileImage() = default;

void FileImage::Unmap::operator()(std::byte* memory) const { munmap(memory, size); }

FileImage::FileImage(std::string path) : path_(std::move(path)) {
  if (path_.find('\0') != std::string::npos) cannot_read(path_, "a path cannot contain NUL");
  // Without O_NONBLOCK, opening a pipe that has no writer would never return.
  file_ = std::make_unique<OpenFile>(open(path_.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  if (file_->number < 0 || fstat(file_->number, &file_->status) != 0) {
    cannot_read(path_, errno);
  }
  if (S_ISDIR(file_->status.st_mode)) cannot_read(path_, "it is a folder", EISDIR);
  if (!S_ISREG(file_->status.st_mode))
    cannot_read(path_, "it is a pipe or a device; save it as a file");
  if (innermost_read_log != nullptr) innermost_read_log->paths_.push_back(path_);

  const auto size = static_cast<size_t>(file_->status.st_size);
  if (size == 0) return;
  void* memory = mmap(nullptr, size, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (memory == MAP_FAILED) cannot_read(path_, errno);
  memory_ = {static_cast<std::byte*>(memory), {size}};
  madvise(memory, size, MADV_NOHUGEPAGE);  // Or each block would take a huge page.
  if (size <= kSmallFileBytes || are_descriptors_scarce(file_->number)) bytes();
}

FileImage::Bytes FileImage::load(Bytes part) const {
  if (is_whole_ || part.empty()) return part;
  const std::lock_guard lock(mutex_);
  const auto offset = static_cast<size_t>(part.data() - memory_.get());
  const size_t wanted_end = (offset + part.size() + kBlockBytes - 1) / kBlockBytes * kBlockBytes;
  for (size_t gap = next_gap(offset); gap < offset + part.size(); gap = next_gap(gap)) {
    const auto next = loaded_.upper_bound(gap);
    const size_t start = gap / kBlockBytes * kBlockBytes;
    const size_t end = std::min(wanted_end, next != loaded_.end() ? next->first : place().size());
    // Faulting in small pages would take longer than the copy.
    if (end - start > kSmallFileBytes) madvise(memory_.get() + start, end - start, MADV_HUGEPAGE);
    read(start, {memory_.get() + start, end - start});
    mark_loaded(start, end);
  }
  return part;
}

FileImage::Bytes FileImage::peek(Bytes part, std::vector<std::byte>& buffer) const {
  if (part.size() <= kBlockBytes) return load(part);
  const std::lock_guard lock(mutex_);
  const auto offset = static_cast<size_t>(part.data() - memory_.get());
  if (next_gap(offset) >= offset + part.size()) return part;
  if (buffer.size() < part.size()) buffer = std::vector<std::byte>(part.size());
  read(offset, {buffer.data(), part.size()});
  return {buffer.data(), part.size()};
}

size_t FileImage::next_gap(size_t offset) const {
  const auto next = loaded_.upper_bound(offset);
  return next == loaded_.begin() ? offset : std::max(offset, std::prev(next)->second);
}

void FileImage::mark_loaded(size_t start, size_t end) const {
  if (const auto following = loaded_.extract(end)) end = following.mapped();
  const auto next = loaded_.upper_bound(start);
  if (next != loaded_.begin() && std::prev(next)->second == start) start = std::prev(next)->first;
  loaded_[start] = end;
  if (end - start < place().size()) return;
  is_whole_ = true;
  file_.reset();
}

void FileImage::read(size_t offset, std::span<std::byte> destination) const {
  const int error = read_in_parallel(file_->number, offset, destination);
  // Checked after the read, as a writer sets the file's times before it changes any byte.
  if (has_changed()) cannot_read(path_, "it has changed since it was opened; load it again");
  if (error != 0) cannot_read(path_, error);
}

bool FileImage::has_changed() const {
  const struct stat& opened = file_->status;
  struct stat now{};
  if (fstat(file_->number, &now) != 0) cannot_read(path_, errno);
  if (now.st_size != opened.st_size || !is_same_time(now.st_mtim, opened.st_mtim)) return true;
  if (is_same_time(now.st_ctim, opened.st_ctim)) return false;
  // A writer may have restored mtime, as `cp -p` can. A new ctime shows that, unless a new name,
  // link, mode or owner explains it.
  struct stat named{};
  const bool has_moved = stat(path_.c_str(), &named) != 0 || named.st_ino != now.st_ino;
  return !has_moved && now.st_nlink == opened.st_nlink && now.st_mode == opened.st_mode &&
         now.st_uid == opened.st_uid && now.st_gid == opened.st_gid;
}

ReadLog::ReadLog() : outer_(std::exchange(innermost_read_log, this)) {}
ReadLog::~ReadLog() { innermost_read_log = outer_; }

}  // namespace weft
