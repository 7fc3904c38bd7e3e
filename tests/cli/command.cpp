#include "cli/command.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>
#include <weft/io.h>

#include <algorithm>
#include <cstdlib>

#include "base/error.h"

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

Outcome CommandTest::weft(const Arguments& arguments) const {
  const int status = spawn(arguments, streams_.path("err"));
  return {status, read_file(streams_.path("out")), read_file(streams_.path("err"))};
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

std::string CommandTest::output_of(const Arguments& arguments) const {
  const Outcome outcome = weft(arguments);
  EXPECT_EQ(outcome.status, 0) << outcome.err;
  return outcome.out;
}

std::string CommandTest::failure_of(const Arguments& arguments) const {
  constexpr std::string_view kLead = "weft: error: ";
  const Outcome outcome = weft(arguments);
  EXPECT_NE(outcome.status, 0);
  const size_t start = outcome.err.find(kLead);
  if (start == std::string::npos) return "(no error) " + outcome.err;
  std::string cause = outcome.err.substr(start + kLead.size());
  EXPECT_EQ(std::ranges::count(cause, '\n'), 1) << cause;
  return cause;
}

std::string CommandTest::save(const OnnxBuilder& model, const std::string& name) const {
  model.save(folder.path(name));
  return folder.path(name);
}

std::string CommandTest::save(const Array& array, const std::string& name) const {
  save_npy(folder.path(name), array);
  return folder.path(name);
}

OnnxBuilder identity_model(DType dtype, const std::vector<OnnxBuilder::Axis>& axes) {
  return OnnxBuilder()
      .input("x", dtype, axes)
      .node("Identity", {"x"}, {"y"})
      .output("y", dtype, axes);
}

OnnxBuilder two_input_model() {
  return OnnxBuilder()
      .input("a", DType::F32, {"batch", 2})
      .input("b", DType::F32, {"batch", 2})
      .node("Add", {"a", "b"}, {"sum"})
      .node("Mul", {"a", "b"}, {"product"})
      .output("sum", DType::F32, {"batch", 2})
      .output("product", DType::F32, {"batch", 2});
}

}  // namespace weft::testing
