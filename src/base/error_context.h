// Adds context, such as a file's name, in front of the message of any error from an action.
#pragma once

#include <new>
#include <string_view>

#include "base/error.h"

namespace weft {

template <typename Action>
auto with_context(std::string_view subject, Action action) {
  try {
    return action();
  } catch (const Error& error) {
    throw with_subject(subject, error);
  } catch (const std::bad_alloc&) {
    fail(ErrorKind::OutOfMemory, "{}: the host has no room for it", subject);
  }
}

}  // namespace weft
