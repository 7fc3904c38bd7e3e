#pragma once

#include "compiler/select/tuning.h"
#include "graph/ir/pattern.h"

namespace weft::codegen {

/// Rules that leave only what the templates can run well on `target`: other composites are
/// decomposed, and folds that are too long to fill the device are split in two.
std::vector<ir::Rule> lowering_rules(const Target& target, const Tuning& tuning);

}  // namespace weft::codegen
