#include "base/os/process.h"

#include <fcntl.h>
#include <io.h>

#include <cstdio>

#include "base/os/windows/win32.h"
// It needs the types above.
#include <shellapi.h>

namespace weft {
namespace {

constinit std::atomic<bool> was_interrupted = false;

BOOL WINAPI note_interrupt(DWORD event) {
  return event == CTRL_C_EVENT && !was_interrupted.exchange(true) ? TRUE : FALSE;
}

}  // namespace

std::optional<std::string> environment_variable(const char* name) {
  const std::wstring wide_name = win32::widen(name);
  if (GetEnvironmentVariableW(wide_name.c_str(), nullptr, 0) == 0) return std::nullopt;
  return win32::narrow(win32::filled_text([&](wchar_t* text, DWORD size) {
    return GetEnvironmentVariableW(wide_name.c_str(), text, size);
  }));
}

// The arguments of `main` are in the ANSI code page, which cannot spell every path.
std::vector<std::string> start_console_program(int /*argc*/, char** /*argv*/) {
  SetConsoleOutputCP(CP_UTF8);
  for (std::FILE* stream : {stdout, stderr}) _setmode(_fileno(stream), _O_BINARY);
  HANDLE console = GetStdHandle(STD_ERROR_HANDLE);
  if (DWORD mode = 0; GetConsoleMode(console, &mode) != 0) {
    SetConsoleMode(console, mode | ENABLE_VIRTUAL_TERMINAL_PROCESSING);
  }

  int count = 0;
  const std::unique_ptr<wchar_t*, decltype(&LocalFree)> words(
      CommandLineToArgvW(GetCommandLineW(), &count), &LocalFree);
  std::vector<std::string> arguments(count);
  for (int i = 0; i < count; ++i) arguments[i] = win32::narrow(words.get()[i]);
  return arguments;
}

const std::atomic<bool>& catch_one_interrupt() {
  SetConsoleCtrlHandler(note_interrupt, TRUE);
  return was_interrupted;
}

}  // namespace weft
