#pragma once

#include <string>
#include <string_view>

namespace weft::cli {

/// The contents of a UTF-8 file, without any byte order mark.
std::string read_text_file(const std::string& path);

void write_text_file(const std::string& path, std::string_view text);

}  // namespace weft::cli
