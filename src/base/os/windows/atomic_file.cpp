#include "base/os/atomic_file.h"

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <system_error>
#include <vector>

#include "base/error.h"
#include "base/os/files.h"
#include "base/os/windows/win32.h"

namespace weft {
namespace {

[[noreturn]] void cannot_write(int code) {
  throw Error(ErrorKind::InvalidFile, "cannot write: " + std::generic_category().message(code),
              code);
}

void check(bool succeeded) {
  if (!succeeded) cannot_write(win32::last_errno());
}

bool is_folder(const std::string& path) {
  const DWORD attributes = GetFileAttributesW(win32::long_path(path).c_str());
  return attributes != INVALID_FILE_ATTRIBUTES && (attributes & FILE_ATTRIBUTE_DIRECTORY) != 0;
}

/// A security descriptor with the file's access control list. Empty if it has none.
std::vector<std::byte> permissions_of(HANDLE file) {
  DWORD size = 0;
  GetKernelObjectSecurity(file, DACL_SECURITY_INFORMATION, nullptr, 0, &size);
  std::vector<std::byte> descriptor(size);
  if (GetKernelObjectSecurity(file, DACL_SECURITY_INFORMATION, descriptor.data(), size, &size) ==
      0) {
    descriptor.clear();
  }
  return descriptor;
}

/// While this is set, the system deletes the file when it closes, even if the process is killed.
bool set_deletion(HANDLE file, bool deletes) {
  FILE_DISPOSITION_INFO info{static_cast<BOOLEAN>(deletes)};
  return SetFileInformationByHandle(file, FileDispositionInfo, &info, sizeof info) != 0;
}

bool rename_over(HANDLE file, const std::wstring& destination) {
  const size_t name_bytes = destination.size() * sizeof(wchar_t);
  std::vector<std::byte> buffer(sizeof(FILE_RENAME_INFO) + name_bytes);
  auto* info = reinterpret_cast<FILE_RENAME_INFO*>(buffer.data());
  info->FileNameLength = static_cast<DWORD>(name_bytes);
  std::ranges::copy(destination, static_cast<wchar_t*>(info->FileName));
  const auto request = [&](FILE_INFO_BY_HANDLE_CLASS kind, BOOLEAN flags) {
    info->ReplaceIfExists = flags;  // The low byte of the newer request's flags.
    return SetFileInformationByHandle(file, kind, info, static_cast<DWORD>(buffer.size())) != 0;
  };
  // Only POSIX semantics can replace a file that is open, and only NTFS has them.
  constexpr auto kFileRenameInfoEx = static_cast<FILE_INFO_BY_HANDLE_CLASS>(22);
  constexpr BOOLEAN kReplace = 1;
  constexpr BOOLEAN kPosixSemantics = 2;
  return request(kFileRenameInfoEx, kReplace | kPosixSemantics) ||
         request(FileRenameInfo, kReplace);
}

}  // namespace

AtomicFile::AtomicFile(const std::string& path) {
  if (path.empty() || path.find('\0') != std::string::npos) cannot_write(ENOENT);
  win32::Handle old = win32::open_file(path, GENERIC_WRITE, OPEN_EXISTING, 0);
  if (!old && GetLastError() != ERROR_FILE_NOT_FOUND) {
    const int code = win32::last_errno();
    cannot_write(is_folder(path) ? EISDIR : code);
  }
  if (old && (GetFileType(old.get()) != FILE_TYPE_DISK || is_standard_output(path))) {
    SetFilePointerEx(old.get(), {}, nullptr, FILE_END);
    descriptor_ = old.release();
    return;
  }
  // Renaming onto a symbolic link would replace the link, not its target.
  destination_ = real_path(path);
  if (destination_.empty()) destination_ = path;

  std::vector<std::byte> permissions = old ? permissions_of(old.get()) : std::vector<std::byte>();
  SECURITY_ATTRIBUTES security{sizeof security, permissions.empty() ? nullptr : permissions.data()};
  static std::atomic<uint64_t> count = 0;
  win32::Handle file;
  do {
    // In the same folder, because renaming is atomic only within a volume.
    temporary_ =
        fmt::format("{}.weft-{}-{}.tmp", folder_of(destination_), GetCurrentProcessId(), count++);
    file = win32::open_file(temporary_, GENERIC_WRITE | DELETE, CREATE_NEW, 0, &security);
  } while (!file && GetLastError() == ERROR_FILE_EXISTS);
  check(file && set_deletion(file.get(), true));
  descriptor_ = file.release();
}

AtomicFile::~AtomicFile() {
  if (!temporary_.empty()) set_deletion(descriptor_, true);
  CloseHandle(descriptor_);
}

void AtomicFile::write(std::span<const std::byte> bytes) {
  size_ += bytes.size();
  while (!bytes.empty()) {
    const auto wanted = static_cast<DWORD>(std::min(bytes.size(), win32::kLargestTransfer));
    DWORD written = 0;
    check(WriteFile(descriptor_, bytes.data(), wanted, &written, nullptr) != 0);
    bytes = bytes.subspan(written);
  }
}

void AtomicFile::commit() {
  if (temporary_.empty()) return;
  check(FlushFileBuffers(descriptor_) !=
        0);  // Or the name could reach the disk before the contents.
  check(set_deletion(descriptor_, false));
  const std::wstring destination = win32::long_path(destination_);
  // Virus scanners and indexers hold files open for a moment.
  constexpr DWORD kLongestPauseMs = 512;
  for (DWORD pause = 1; !rename_over(descriptor_, destination); pause *= 2) {
    const int code = win32::last_errno();
    if (pause > kLongestPauseMs || (code != EACCES && code != EBUSY)) cannot_write(code);
    Sleep(pause);
  }
  temporary_.clear();
}

void AtomicFile::commit_durably() {
  if (temporary_.empty()) return;
  commit();
  FlushFileBuffers(descriptor_);  // It is too late to report an error.
}

}  // namespace weft
