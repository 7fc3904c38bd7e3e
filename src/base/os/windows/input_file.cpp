#include "base/os/input_file.h"

#include <algorithm>
#include <cerrno>
#include <utility>

#include "base/os/windows/win32.h"

namespace weft {
namespace {

/// A file's size, and the time of its last write.
using Version = std::pair<uint64_t, uint64_t>;

uint64_t from_halves(uint64_t high, uint64_t low) { return high << 32 | low; }

Version version_of(HANDLE file, const std::string& path) {
  BY_HANDLE_FILE_INFORMATION info{};
  if (GetFileInformationByHandle(file, &info) == 0) cannot_read(path, win32::last_errno());
  if ((info.dwFileAttributes & FILE_ATTRIBUTE_DIRECTORY) != 0) {
    cannot_read(path, "it is a folder", EISDIR);
  }
  return {from_halves(info.nFileSizeHigh, info.nFileSizeLow),
          from_halves(info.ftLastWriteTime.dwHighDateTime, info.ftLastWriteTime.dwLowDateTime)};
}

}  // namespace

struct InputFile::State {
  std::string path;
  win32::Handle file;
  Version opened;
};

InputFile::InputFile(const std::string& path) {
  win32::Handle file = win32::open_file(path, GENERIC_READ);
  if (!file) cannot_read(path, win32::last_errno());
  if (GetFileType(file.get()) != FILE_TYPE_DISK) {
    cannot_read(path, "it is a pipe or a device; save it as a file");
  }
  const Version opened = version_of(file.get(), path);
  state_ = std::make_unique<State>(State{path, std::move(file), opened});
}

InputFile::~InputFile() = default;

size_t InputFile::size() const { return state_->opened.first; }

int InputFile::read(size_t offset, std::span<std::byte> destination) const {
  while (!destination.empty()) {
    OVERLAPPED position{};
    position.Offset = static_cast<DWORD>(offset);
    position.OffsetHigh = static_cast<DWORD>(uint64_t{offset} >> 32);
    const auto wanted = static_cast<DWORD>(std::min(destination.size(), win32::kLargestTransfer));
    DWORD count = 0;
    if (ReadFile(state_->file.get(), destination.data(), wanted, &count, &position) == 0) {
      return win32::last_errno();
    }
    if (count == 0) return EIO;
    offset += count;
    destination = destination.subspan(count);
  }
  return 0;
}

bool InputFile::has_changed() const {
  return version_of(state_->file.get(), state_->path) != state_->opened;
}

// A process may have millions of handles.
// NOLINTNEXTLINE(readability-convert-member-functions-to-static)
bool InputFile::is_scarce() const { return false; }

}  // namespace weft
