#pragma once

#include "ir/node.h"

namespace weft::ops {

/// What a composite means, in simpler ops. Those of Conv and Attention hold composites themselves.
ir::Value decompose(const ir::Value& composite);

}  // namespace weft::ops
