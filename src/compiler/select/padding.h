#pragma once

#include "graph/ir/node.h"

namespace weft::codegen {

/// Pads the end of `axis` with zeros, to a whole number of vectors.
ir::Value pad_to_quads(const ir::Value& x, int axis);

/// The convolution on a copy of its image whose channels are innermost, in whole vectors. Null if
/// they lie so already, or if it has groups.
ir::Value pack_image(const ir::Value& conv);

}  // namespace weft::codegen
