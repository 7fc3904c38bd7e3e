// The whole `weft` command, shared by the executable and the Python package.
#pragma once

namespace weft::cli {

/// Returns the exit status.
int run_command_line(int argc, char** argv);

}  // namespace weft::cli
