#pragma once

#include "compiler/random/generator.h"

namespace weft::testing {

/// A graph that still `fails`, and from which no one output, donation or node can be taken. It
/// stays well conditioned, so that the failure stays a real one.
RandomGraph shrink(RandomGraph failing, const std::function<bool(const RandomGraph&)>& fails);

}  // namespace weft::testing
