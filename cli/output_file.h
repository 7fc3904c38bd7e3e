#pragma once

#include <string>
#include <string_view>

#include "commands.h"

namespace weft::cli {

/// Throws, before any work is done, if `path` cannot be written or would replace the model or the
/// labels. If it is standard output, the command's report goes to standard error instead.
void reserve_output_file(const std::string& path, const Flags& flags);

/// On any error, a file that was at `path` stays as it was.
void save_text(const std::string& path, std::string_view text);

}  // namespace weft::cli
