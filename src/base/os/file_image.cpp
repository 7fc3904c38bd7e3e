#include "base/os/file_image.h"

#include <algorithm>
#include <cerrno>
#include <utility>

#include "base/os/input_file.h"
#include "base/os/pages.h"
#include "base/parallel.h"

namespace weft {
namespace {

constexpr size_t kBlockBytes = 16 << 10;
/// A file this small is read at once, so later changes to it do not matter.
constexpr size_t kSmallFileBytes = 4 << 20;

thread_local ReadLog* innermost_read_log = nullptr;

/// `InputFile::read` on a few threads, as one cannot saturate the memory bus.
int read_in_parallel(const InputFile& file, size_t offset, std::span<std::byte> destination) {
  constexpr size_t kSmallestShare = 1 << 20;
  constexpr size_t kMaxThreads = 6;
  const size_t threads = std::clamp<size_t>(destination.size() / kSmallestShare, 1, kMaxThreads);
  const size_t share = destination.size() / threads;
  std::vector<int> errors(threads);
  parallel_for(threads, [&](size_t i) {
    const auto part = destination.subspan(i * share, i + 1 < threads ? share : std::dynamic_extent);
    errors[i] = file.read(offset + i * share, part);
  });
  return std::ranges::max(errors);
}

}  // namespace

FileImage::~FileImage() = default;

void FileImage::Unmap::operator()(std::byte* memory) const { release_pages({memory, size}); }

FileImage::FileImage(std::string path) : path_(std::move(path)) {
  if (path_.find('\0') != std::string::npos) cannot_read(path_, "a path cannot contain NUL");
  file_ = std::make_unique<InputFile>(path_);
  if (innermost_read_log != nullptr) innermost_read_log->paths_.push_back(path_);

  const size_t size = file_->size();
  if (size == 0) return;
  std::byte* memory = reserve_pages(size);
  if (memory == nullptr) cannot_read(path_, ENOMEM);
  memory_ = {memory, {size}};
  if (size <= kSmallFileBytes || file_->is_scarce()) bytes();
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
    if (end - start > kSmallFileBytes) prefer_huge_pages({memory_.get() + start, end - start});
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
  const int error = read_in_parallel(*file_, offset, destination);
  // Checked after the read, as a writer sets the file's times before it changes any byte.
  if (file_->has_changed()) cannot_read(path_, "it has changed since it was opened; load it again");
  if (error != 0) cannot_read(path_, error);
}

ReadLog::ReadLog() : outer_(std::exchange(innermost_read_log, this)) {}
ReadLog::~ReadLog() { innermost_read_log = outer_; }

}  // namespace weft
