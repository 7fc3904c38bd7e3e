#pragma once

#include <string>

#include "compiler/kernel/kernel.h"

namespace weft::render {

/// The kernel as a WGSL module, with the entry point and bindings that plan::Program describes.
/// What only Vulkan targets ask for, such as matrices, is printed for people to read.
std::string wgsl(const kernel::Kernel& kernel);

}  // namespace weft::render
