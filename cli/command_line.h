// The whole `weft` command, shared by the executable and the Python package.
#pragma once

#include <string>
#include <vector>

namespace weft::cli {

/// The first argument is the program's name. Returns the exit status.
int run_command_line(const std::vector<std::string>& arguments);

}  // namespace weft::cli
