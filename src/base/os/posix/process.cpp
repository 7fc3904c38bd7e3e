#include "base/os/process.h"

#include <csignal>
#include <cstdlib>

namespace weft {

std::optional<std::string> environment_variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? std::optional<std::string>(value) : std::nullopt;
}

std::vector<std::string> start_console_program(int argc, char** argv) {
  return {argv, argv + argc};
}

const std::atomic<bool>& catch_one_interrupt() {
  static constinit std::atomic<bool> was_interrupted = false;
  struct sigaction action = {};
  action.sa_handler = [](int) { was_interrupted = true; };
  action.sa_flags = static_cast<int>(SA_RESETHAND | SA_RESTART);
  sigaction(SIGINT, &action, nullptr);
  return was_interrupted;
}

}  // namespace weft
