// A program for the tests of devices that run compute shaders.
#pragma once

#include <string>

#include "base/target.h"

namespace weft::testing {

/// Adds its uniform to each word of its first buffer, into its second. A workgroup takes one word.
std::string add_uniform_shader(Language language);

}  // namespace weft::testing
