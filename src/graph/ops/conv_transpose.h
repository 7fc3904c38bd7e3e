// Transposed convolution, as ordinary convolutions by polyphase (sub-pixel) decomposition.
#pragma once

#include "graph/ops/composites.h"

namespace weft::ops {

/// Takes [N, C, size...] and [C, O / groups, taps...]. Each list of `window` has a value for each
/// spatial axis. The pads are cropped from the result; a negative pad adds zeros.
Value conv_transpose(const Value& x, const Value& filters, const Sliding& window, int64_t groups);

}  // namespace weft::ops
