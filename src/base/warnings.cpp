#include "base/warnings.h"

#include <cstdio>

#include "base/printable.h"

namespace weft {

void Warnings::warn(const std::string& message) {
  const std::lock_guard lock(mutex_);
  if (!given_.insert(message).second) return;
  if (on_warning_) return on_warning_(printable(message));
  std::fputs(("weft: warning: " + printable(message) + "\n").c_str(), stderr);
}

}  // namespace weft
