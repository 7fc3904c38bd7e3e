#pragma once

#include "graph/ops/composites.h"

namespace weft::ops {

/// The transpose of `conv`, from [N, C, size...] and [C, O / groups, taps...]. Each list of
/// `window` has a value for each spatial axis. The pads are cut from the result; a negative one
/// adds zeros.
Value conv_transpose(const Value& x, const Value& filters, const Sliding& window, int64_t groups);

}  // namespace weft::ops
