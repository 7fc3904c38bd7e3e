// The process's environment, arguments and interrupts. All text is UTF-8.
#pragma once

#include <atomic>
#include <optional>
#include <string>
#include <vector>

namespace weft {

std::optional<std::string> environment_variable(const char* name);

/// For `main`: makes the console take UTF-8 and escape sequences, and returns the arguments.
std::vector<std::string> start_console_program(int argc, char** argv);

/// From now on, the first Ctrl-C only sets the flag that this returns. The second ends the process.
const std::atomic<bool>& catch_one_interrupt();

}  // namespace weft
