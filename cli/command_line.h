#pragma once

namespace weft::cli {

/// The whole `weft` command, for the executable and the Python package. Returns the exit status.
int run_command_line(int argc, char** argv);

}  // namespace weft::cli
