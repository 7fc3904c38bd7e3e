#pragma once

#include "ir/pattern.h"

namespace weft::ops {

/// Finds softmax and attention in the forms that exporters spell them out in.
const std::vector<ir::Rule>& recognition_rules();

}  // namespace weft::ops
