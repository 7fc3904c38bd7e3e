#include "base/limits.h"

#include "base/error.h"

namespace weft {

void check_axis_count(size_t count) {
  if (count > kMostAxes) {
    fail(ErrorKind::Unsupported, "a tensor may have at most {} axes, not {}", kMostAxes, count);
  }
}

}  // namespace weft
