#pragma once

#include <cstdint>
#include <cstdlib>
#include <optional>
#include <string>

namespace weft::testing {

inline uint64_t number_from_environment(const char* name, uint64_t absent) {
  const char* text = std::getenv(name);
  return text != nullptr ? std::stoull(text) : absent;
}

/// The seeds that a test tries.
struct Seeds {
  explicit Seeds(uint64_t usual_count)
      : first(number_from_environment("WEFT_FIRST_SEED", 0)),
        end(first + number_from_environment("WEFT_SEEDS", usual_count)) {}

  uint64_t first;
  uint64_t end;
};

/// Gives an environment variable a value, or none, until the end of the scope.
class ScopedVariable {
 public:
  ScopedVariable(const char* name, const std::optional<std::string>& value) : name_(name) {
    if (const char* old = std::getenv(name)) old_ = old;
    set(value);
  }
  ~ScopedVariable() { set(old_); }
  ScopedVariable(const ScopedVariable&) = delete;
  ScopedVariable& operator=(const ScopedVariable&) = delete;

 private:
  void set(const std::optional<std::string>& value) const {
    value ? setenv(name_, value->c_str(), 1) : unsetenv(name_);
  }

  const char* name_;
  std::optional<std::string> old_;
};

}  // namespace weft::testing
