#include "base/os/fork.h"

#include <pthread.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <mutex>

#include "base/error.h"

#ifdef __GLIBC__
#include <iostream>

// NOLINTBEGIN(readability-identifier-naming): the Itanium C++ ABI names these.
extern "C" void* __dso_handle;
extern "C" void __cxa_finalize(void* module);
// NOLINTEND(readability-identifier-naming)
#endif

namespace weft {
namespace {

bool is_forked_with_drivers = false;  // It is set while the process has one thread.

void abandon_drivers() {
  is_forked_with_drivers = true;
#ifdef __GLIBC__
  // A driver's exit handlers join threads that the child lacks, which crashes, and a handler cannot
  // be removed. This handler runs first: it runs the handlers of the program that Weft is linked
  // into, and then ends the process.
  const auto finish = [](int status, void* /*unused*/) {
    __cxa_finalize(static_cast<void*>(&__dso_handle));
    std::cout.flush();
    std::fflush(nullptr);
    _exit(status);
  };
  on_exit(finish, nullptr);
#endif
}

}  // namespace

void on_fork(void (*before)(), void (*in_parent)(), void (*in_child)()) {
  pthread_atfork(before, in_parent, in_child);
}

void start_using_drivers() {
  check_drivers_usable();
  static std::once_flag once;
  std::call_once(once, [] { on_fork(nullptr, nullptr, abandon_drivers); });
}

bool are_drivers_usable() { return !is_forked_with_drivers; }

void check_drivers_usable() {
  if (are_drivers_usable()) return;
  fail(ErrorKind::Device,
       "this process was forked after Weft had started a GPU driver, which does not survive fork; "
       "start it with spawn instead, as multiprocessing.get_context('spawn') does");
}

}  // namespace weft
