#ifndef _WIN32

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdlib>

#include "base/error.h"
#include "cli/command.h"

extern "C" char** environ;  // NOLINT(readability-redundant-declaration): macOS does not declare it.

namespace weft::testing {

int CommandTest::spawn(const Arguments& arguments, const std::string& error_path) const {
  Arguments words = arguments;
  words.insert(words.begin(), WEFT_COMMAND);
  std::vector<char*> argv;
  for (std::string& word : words) argv.push_back(word.data());
  argv.push_back(nullptr);

  constexpr int kWrite = O_WRONLY | O_CREAT | O_TRUNC | O_NOCTTY;
  const std::string output_path = streams_.path("out");
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, output_path.c_str(), kWrite, 0600);
  posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, error_path.c_str(), kWrite, 0600);
  pid_t child = 0;
  const int error = posix_spawn(&child, argv[0], &actions, nullptr, argv.data(), environ);
  posix_spawn_file_actions_destroy(&actions);

  int status = 0;
  ensure(error == 0 && waitpid(child, &status, 0) == child, "cannot start " WEFT_COMMAND);
  EXPECT_TRUE(WIFEXITED(status)) << "weft was ended by signal " << WTERMSIG(status);
  return WEXITSTATUS(status);
}

std::string CommandTest::terminal_output_of(const Arguments& arguments) const {
  const int terminal = posix_openpt(O_RDWR | O_NOCTTY);
  ensure(terminal >= 0 && grantpt(terminal) == 0 && unlockpt(terminal) == 0, "no terminal");
  EXPECT_EQ(spawn(arguments, ptsname(terminal)), 0);
  std::string text;
  for (char next = 0; read(terminal, &next, 1) == 1;) text += next;
  close(terminal);
  return text;
}

}  // namespace weft::testing

#endif
