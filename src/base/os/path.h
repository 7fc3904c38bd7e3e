// Converts between Weft's paths, which are UTF-8 strings, and those of std::filesystem. On Windows
// the standard conversions may use the ANSI code page.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace weft {

std::filesystem::path native_path(std::string_view path);
/// With forward slashes.
std::string path_text(const std::filesystem::path& path);

}  // namespace weft
