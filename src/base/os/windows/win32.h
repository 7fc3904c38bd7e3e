// What the files of this folder share: the Win32 headers, UTF-16, handles and error codes.
#pragma once

#define WIN32_LEAN_AND_MEAN
#ifndef NOMINMAX
#define NOMINMAX
#endif
#include <windows.h>

#include <memory>
#include <string>
#include <string_view>

namespace weft::win32 {

std::wstring widen(std::string_view text);
std::string narrow(std::wstring_view text);

/// An absolute path in the form that may exceed MAX_PATH.
std::wstring long_path(const std::string& path);

/// The `errno` that is nearest to the thread's last error.
int last_errno();

struct HandleCloser {
  void operator()(HANDLE handle) const { CloseHandle(handle); }
};
using Handle = std::unique_ptr<void, HandleCloser>;

/// Null on failure. As on POSIX, others may meanwhile write, rename or delete the file.
Handle open_file(const std::string& path, DWORD access, DWORD disposition = OPEN_EXISTING,
                 DWORD flags = FILE_FLAG_BACKUP_SEMANTICS, SECURITY_ATTRIBUTES* security = nullptr);

/// The text from a function that fills a buffer, or else returns the size that it needs.
template <typename Fill>
std::wstring filled_text(const Fill& fill) {
  std::wstring text(MAX_PATH, L'\0');
  size_t length = 0;
  while ((length = fill(text.data(), static_cast<DWORD>(text.size()))) >= text.size()) {
    text.resize(2 * length);
  }
  text.resize(length);
  return text;
}

/// One ReadFile or WriteFile moves no more.
constexpr size_t kLargestTransfer = 1 << 30;

}  // namespace weft::win32
