#pragma once

#include "base/target.h"
#include "graph/ir/pattern.h"

namespace weft::codegen {

/// The lowering rules for a target without compute shaders, or where sharing does not pay. A thread
/// folds alone there, so whatever is long is cut into passes.
std::vector<ir::Rule> unshared_rules(const Target& target);

}  // namespace weft::codegen
