// Rules that recognise softmax and attention in graphs of simpler ops, as exporters write them.
#pragma once

#include "graph/ir/pattern.h"

namespace weft::ops {

const std::vector<ir::Rule>& softmax_rules();

/// These rules need a pass of their own after `softmax_rules`: they match only scores with one
/// user, and a decomposed softmax reads its scores twice.
const std::vector<ir::Rule>& attention_rules();

}  // namespace weft::ops
