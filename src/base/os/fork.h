// A GPU driver does not survive fork(): the child has its memory, but none of its threads, and any
// call into it may hang. So such a child refuses GPU work, and leaks the driver's objects.
#pragma once

#include <utility>

namespace weft {

/// Registers handlers that run before each fork, and after it in the parent and in the child.
void on_fork(void (*before)(), void (*in_parent)(), void (*in_child)());

/// Call this before any use of a driver. It throws as `check_drivers_usable` does.
void start_using_drivers();

/// False in a process that was forked after `start_using_drivers`.
bool are_drivers_usable();
/// Unless drivers are usable, throws a Device error that says to use spawn.
void check_drivers_usable();

/// Keeps `object` from ever being destroyed.
template <typename T>
void leak(T object) {
  [[maybe_unused]] const T* const volatile kept = new T(std::move(object));
}

}  // namespace weft
