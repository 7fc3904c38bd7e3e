#pragma once

#include <charconv>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <optional>
#include <string>
#include <string_view>

#include "base/os/path.h"
#include "base/os/process.h"

namespace weft::testing {

/// Ends the process, since a misspelt switch would otherwise pass with less tested, or nothing.
[[noreturn]] inline void refuse_variable(const char* name, const char* expected) {
  std::fprintf(stderr, "%s is '%s', but must be %s\n", name, std::getenv(name), expected);
  std::_Exit(EXIT_FAILURE);
}

inline uint64_t number_from_environment(const char* name, uint64_t absent) {
  if (std::getenv(name) == nullptr) return absent;
  const std::string_view text = std::getenv(name);
  uint64_t number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc() || end != text.data() + text.size())
    refuse_variable(name, "a whole number");
  return number;
}

inline bool is_switched_on(const char* name) {
  const uint64_t number = number_from_environment(name, 0);
  if (number > 1) refuse_variable(name, "0 or 1");
  return number == 1;
}

/// The seeds that a test tries.
struct Seeds {
  explicit Seeds(uint64_t usual_count)
      : first(number_from_environment("WEFT_FIRST_SEED", 0)),
        end(first + number_from_environment("WEFT_SEEDS", usual_count)) {
    if (end <= first) refuse_variable("WEFT_SEEDS", "at least 1");
  }

  uint64_t first;
  uint64_t end;
};

inline void set_variable(const char* name, const std::optional<std::string>& value) {
#ifdef _WIN32
  _wputenv_s(native_path(name).c_str(), native_path(value.value_or("")).c_str());
#else
  value ? setenv(name, value->c_str(), 1) : unsetenv(name);
#endif
}

/// Gives an environment variable a value, or none, until the end of the scope.
class ScopedVariable {
 public:
  ScopedVariable(const char* name, const std::optional<std::string>& value)
      : name_(name), old_(environment_variable(name)) {
    set_variable(name, value);
  }
  ~ScopedVariable() { set_variable(name_, old_); }
  ScopedVariable(const ScopedVariable&) = delete;
  ScopedVariable& operator=(const ScopedVariable&) = delete;

 private:
  const char* name_;
  std::optional<std::string> old_;
};

}  // namespace weft::testing
