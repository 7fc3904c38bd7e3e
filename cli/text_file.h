// Reads text files in UTF-8 or UTF-16.
#pragma once

#include <string>

namespace weft::cli {

/// The text of a file or a pipe, as UTF-8. It is UTF-16 if its byte order mark says so.
std::string read_text_file(const std::string& path);

}  // namespace weft::cli
