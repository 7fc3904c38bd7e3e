#include "base/fork.h"

#include <pthread.h>

#include <mutex>

#include "base/error.h"

namespace weft {
namespace {

bool is_forked_with_drivers = false;  // It is set while the process has one thread.

}  // namespace

void start_using_drivers() {
  check_drivers_usable();
  static std::once_flag once;
  std::call_once(once,
                 [] { pthread_atfork(nullptr, nullptr, [] { is_forked_with_drivers = true; }); });
}

bool are_drivers_usable() { return !is_forked_with_drivers; }

void check_drivers_usable() {
  if (are_drivers_usable()) return;
  fail(ErrorKind::Device,
       "this process was forked after Weft had started a GPU driver, which does not survive fork; "
       "start it with spawn instead, as multiprocessing.get_context('spawn') does");
}

}  // namespace weft
