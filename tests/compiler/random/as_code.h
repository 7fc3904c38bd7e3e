#pragma once

#include "compiler/random/generator.h"

namespace weft::testing {

/// C++ statements that build `graph` again, with the same elements, from an Arguments named `a`.
std::string as_code(const RandomGraph& example);

}  // namespace weft::testing
