#include "base/os/shared_library.h"

#include <fmt/core.h>

#include "base/os/files.h"
#include "base/os/windows/win32.h"

namespace weft {
namespace {

/// A bare name is not sought in the working folder, where a download could have put a library.
HMODULE load_library(const std::string& path) {
  if (folder_of(path).empty()) {
    return LoadLibraryExW(win32::widen(path).c_str(), nullptr, LOAD_LIBRARY_SEARCH_DEFAULT_DIRS);
  }
  return LoadLibraryExW(win32::long_path(path).c_str(), nullptr,
                        LOAD_LIBRARY_SEARCH_DEFAULT_DIRS | LOAD_LIBRARY_SEARCH_DLL_LOAD_DIR);
}

std::string folder_of_module(HMODULE module) {
  return folder_of(win32::narrow(win32::filled_text(
      [&](wchar_t* text, DWORD size) { return GetModuleFileNameW(module, text, size); })));
}

}  // namespace

SharedLibrary::SharedLibrary(const std::string& path) : handle_(load_library(path)) {
  if (handle_ != nullptr) return;
  const DWORD code = GetLastError();
  failure_ = code == ERROR_MOD_NOT_FOUND
                 ? fmt::format("{}: it, or a library that it needs, was not found", path)
                 : fmt::format("{}: Windows error {}", path, code);
}

void* SharedLibrary::find_symbol(const char* name) const {
  if (handle_ == nullptr) return nullptr;
  return reinterpret_cast<void*>(GetProcAddress(static_cast<HMODULE>(handle_), name));
}

std::vector<std::string> bundled_library_folders() {
  // Weft may itself be part of a DLL.
  static const wchar_t marker = 0;
  HMODULE self = nullptr;
  GetModuleHandleExW(
      GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | GET_MODULE_HANDLE_EX_FLAG_UNCHANGED_REFCOUNT,
      &marker, &self);
  const std::string program = folder_of_module(nullptr);
  return {folder_of_module(self), program, program + "../lib/"};
}

}  // namespace weft
