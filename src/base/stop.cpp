#include "base/stop.h"

#include <weft/error.h>

namespace weft {
namespace {

thread_local const std::function<bool()>* innermost_should_stop = nullptr;

}  // namespace

StopScope::StopScope(const std::function<bool()>& should_stop) : outer_(innermost_should_stop) {
  if (should_stop) innermost_should_stop = &should_stop;
}

StopScope::~StopScope() { innermost_should_stop = outer_; }

bool can_stop() { return innermost_should_stop != nullptr; }

void check_stop() {
  if (can_stop() && (*innermost_should_stop)()) throw Error(ErrorKind::Cancelled, "cancelled");
}

}  // namespace weft
