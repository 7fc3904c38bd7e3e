#include "base/os/path.h"

#include "base/os/windows/win32.h"

namespace weft {

std::filesystem::path native_path(std::string_view path) { return win32::widen(path); }

std::string path_text(const std::filesystem::path& path) {
  return win32::narrow(path.generic_wstring());
}

}  // namespace weft
