#ifdef _WIN32

#include <regex>

#include "base/error.h"
#include "base/os/windows/win32.h"
#include "cli/command.h"

namespace weft::testing {

int CommandTest::spawn(const Arguments& arguments, const std::string& error_path) const {
  // Backslashes are escapes only before a quote.
  static const std::regex kBeforeQuote(R"((\\*)("|$))");
  std::string line = "weft";
  for (const std::string& word : arguments) {
    const std::string doubled = std::regex_replace(word, kBeforeQuote, "$1$1$2");
    line += " \"" + std::regex_replace(doubled, std::regex("\""), "\\\"") + '"';
  }

  SECURITY_ATTRIBUTES inherited{sizeof inherited, nullptr, TRUE};
  const auto create = [&](const std::string& path) {
    return win32::open_file(path, GENERIC_WRITE, CREATE_ALWAYS, 0, &inherited);
  };
  const win32::Handle output = create(streams_.path("out"));
  const win32::Handle errors = create(error_path);
  STARTUPINFOW streams{.cb = sizeof streams,
                       .dwFlags = STARTF_USESTDHANDLES,
                       .hStdOutput = output.get(),
                       .hStdError = errors.get()};
  PROCESS_INFORMATION child{};
  ensure(CreateProcessW(win32::widen(WEFT_COMMAND).c_str(), win32::widen(line).data(), nullptr,
                        nullptr, TRUE, 0, nullptr, nullptr, &streams, &child) != 0,
         "cannot start " WEFT_COMMAND);
  const win32::Handle process(child.hProcess);
  const win32::Handle thread(child.hThread);
  WaitForSingleObject(process.get(), INFINITE);
  DWORD status = 0;
  GetExitCodeProcess(process.get(), &status);
  EXPECT_LT(status, 256) << "weft crashed";
  return static_cast<int>(status);
}

}  // namespace weft::testing

#endif
