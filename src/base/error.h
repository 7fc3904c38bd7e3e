// Throwing weft::Error: `fail` for users' errors, and `ensure` and `internal_error` for Weft's own.
#pragma once

#include <fmt/core.h>
#include <weft/error.h>

#include <source_location>
#include <string_view>
#include <utility>

namespace weft {

/// Reports an error that the user can fix. Name the op or file, and the offending value.
template <typename... Args>
[[noreturn]] void fail(ErrorKind kind, fmt::format_string<Args...> format, Args&&... args) {
  throw Error(kind, fmt::format(format, std::forward<Args>(args)...));
}

/// The same error, with `subject` in front of its message.
Error with_subject(std::string_view subject, const Error& error);

/// Reports a fault in Weft itself.
[[noreturn]] void internal_error(std::string_view what,
                                 std::source_location where = std::source_location::current());

/// Checks an invariant, in every build type.
inline void ensure(bool holds, std::string_view what,
                   std::source_location where = std::source_location::current()) {
  if (!holds) internal_error(what, where);
}

}  // namespace weft
