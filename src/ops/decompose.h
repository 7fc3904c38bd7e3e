#pragma once

#include "ir/node.h"

namespace weft::ops {

/// What a composite means, in simpler ops. These may be composites themselves.
ir::Value decompose(const ir::Value& composite);

}  // namespace weft::ops
