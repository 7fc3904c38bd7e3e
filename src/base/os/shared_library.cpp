#include "base/os/shared_library.h"

#include <dlfcn.h>

namespace weft {

SharedLibrary::SharedLibrary(const std::string& path)
    : handle_(dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL)),
      failure_(handle_ == nullptr ? dlerror() : "") {}

void* SharedLibrary::find_symbol(const char* name) const {
  return handle_ == nullptr ? nullptr : dlsym(handle_, name);
}

std::vector<std::filesystem::path> bundled_library_folders() {
  std::vector<std::filesystem::path> folders;
  // Weft may itself be part of a shared library, as in the Python package.
  static const char marker = 0;
  if (Dl_info self; dladdr(&marker, &self) != 0 && self.dli_fname[0] == '/') {
    folders.push_back(std::filesystem::path(self.dli_fname).parent_path());
  }
  std::error_code unknown;
  const auto program = std::filesystem::read_symlink("/proc/self/exe", unknown).parent_path();
  if (!unknown) folders.insert(folders.end(), {program, program / "../lib", program / "../lib64"});
  return folders;
}

}  // namespace weft
