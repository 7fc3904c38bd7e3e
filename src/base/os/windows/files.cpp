#include "base/os/files.h"

#include <io.h>

#include <algorithm>
#include <array>
#include <optional>

#include "base/os/input_file.h"
#include "base/os/windows/win32.h"

namespace weft {
namespace {

/// Empty for anything but a file on a disk.
std::optional<std::array<DWORD, 3>> identity_of(HANDLE file) {
  BY_HANDLE_FILE_INFORMATION info{};
  if (GetFileType(file) != FILE_TYPE_DISK || GetFileInformationByHandle(file, &info) == 0)
    return {};
  return std::array{info.dwVolumeSerialNumber, info.nFileIndexHigh, info.nFileIndexLow};
}

bool leads_to(const std::string& path, HANDLE file) {
  const auto identity = identity_of(file);
  return identity && identity == identity_of(win32::open_file(path, 0).get());
}

}  // namespace

std::string real_path(const std::string& path) {
  const win32::Handle file = win32::open_file(path, 0);
  if (!file) return {};
  std::string real = win32::narrow(win32::filled_text([&](wchar_t* text, DWORD size) {
    return GetFinalPathNameByHandleW(file.get(), text, size, FILE_NAME_NORMALIZED);
  }));
  std::ranges::replace(real, '\\', '/');
  constexpr std::string_view kShare = "//?/UNC/";
  constexpr std::string_view kDrive = "//?/";
  if (real.starts_with(kShare)) return "//" + real.substr(kShare.size());
  return real.starts_with(kDrive) ? real.substr(kDrive.size()) : real;
}

// `_isatty` would take NUL for a terminal.
bool is_terminal(std::FILE* stream) {
  DWORD mode = 0;
  // NOLINTNEXTLINE(performance-no-int-to-ptr): the C library gives the handle as an integer.
  return GetConsoleMode(reinterpret_cast<HANDLE>(_get_osfhandle(_fileno(stream))), &mode) != 0;
}

bool is_same_file(const std::string& a, const std::string& b) {
  return leads_to(a, win32::open_file(b, 0).get());
}

bool is_standard_output(const std::string& path) {
  return leads_to(path, GetStdHandle(STD_OUTPUT_HANDLE));
}

std::string read_stream(const std::string& path, size_t limit) {
  const win32::Handle file = win32::open_file(path, GENERIC_READ, OPEN_EXISTING, 0);
  if (!file) cannot_read(path, win32::last_errno());
  std::string bytes;
  std::array<char, 4096> block{};
  for (DWORD count = 1; count > 0 && bytes.size() <= limit; bytes.append(block.data(), count)) {
    // A pipe ends with this error.
    if (ReadFile(file.get(), block.data(), block.size(), &count, nullptr) == 0 &&
        GetLastError() != ERROR_BROKEN_PIPE) {
      cannot_read(path, win32::last_errno());
    }
  }
  return bytes;
}

// Windows cannot lock a folder, so a file beside it stands in.
FolderLock::FolderLock(const std::string& folder)
    : descriptor_(win32::open_file(folder + ".lock", GENERIC_WRITE, OPEN_ALWAYS, 0).release()) {
  OVERLAPPED start{};
  if (descriptor_ != nullptr) LockFileEx(descriptor_, LOCKFILE_EXCLUSIVE_LOCK, 0, 1, 0, &start);
}

FolderLock::~FolderLock() {
  if (descriptor_ == nullptr) return;
  UnlockFile(descriptor_, 0, 0, 1, 0);
  CloseHandle(descriptor_);
}

}  // namespace weft
