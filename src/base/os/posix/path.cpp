#include "base/os/path.h"

namespace weft {

std::filesystem::path native_path(std::string_view path) { return path; }

std::string path_text(const std::filesystem::path& path) { return path.native(); }

}  // namespace weft
