#pragma once

#include "graph/ir/pattern.h"

namespace weft::ops {

/// Finds a softmax that is spelled out.
const std::vector<ir::Rule>& softmax_rules();

/// Finds attention in the forms that exporters spell it out in. It needs a pass after softmax's,
/// since it takes only scores that have one user, and a spelled-out softmax is two.
const std::vector<ir::Rule>& attention_rules();

}  // namespace weft::ops
