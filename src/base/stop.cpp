#include "base/stop.h"

#include <weft/error.h>

namespace weft {
namespace {

thread_local StopScope* innermost_stop_scope = nullptr;

}  // namespace

StopScope::StopScope(const std::function<bool()>& should_stop)
    : should_stop_(should_stop), outer_(innermost_stop_scope) {
  if (should_stop) innermost_stop_scope = this;
}

StopScope::~StopScope() { innermost_stop_scope = outer_; }

bool can_stop() { return innermost_stop_scope != nullptr; }

void check_stop() {
  StopScope* scope = innermost_stop_scope;
  if (scope == nullptr) return;
  // Cancellation is sticky, as some callers catch an error and try another way.
  scope->has_stopped_ = scope->has_stopped_ || scope->should_stop_();
  if (scope->has_stopped_) throw Error(ErrorKind::Cancelled, "the work was cancelled");
}

}  // namespace weft
