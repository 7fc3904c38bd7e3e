#include "base/os/shared_library.h"

#include <dlfcn.h>

#include "base/os/files.h"

namespace weft {

SharedLibrary::SharedLibrary(const std::string& path)
    : handle_(dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL)),
      failure_(handle_ == nullptr ? dlerror() : "") {}

void* SharedLibrary::find_symbol(const char* name) const {
  return handle_ == nullptr ? nullptr : dlsym(handle_, name);
}

std::vector<std::string> bundled_library_folders() {
  // Weft may itself be part of a shared library, as in the Python package.
  static const char marker = 0;
  Dl_info self{};
  const bool is_known = dladdr(&marker, &self) != 0 && self.dli_fname[0] == '/';
  std::vector<std::string> folders;
  if (is_known) folders.push_back(folder_of(self.dli_fname));
  // macOS has no /proc, but there `dladdr` gives a program's whole path.
  const bool names_program = kSystem == System::MacOs && is_known;
  const std::string program =
      folder_of(real_path(names_program ? self.dli_fname : "/proc/self/exe"));
  if (!program.empty()) {
    folders.insert(folders.end(), {program, program + "../lib/", program + "../lib64/"});
  }
  return folders;
}

}  // namespace weft
