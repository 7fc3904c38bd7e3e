// The WGSL renderer, for WebGPU.
#pragma once

#include <string>

#include "compiler/kernel/kernel.h"

namespace weft::render {

/// The kernel as a WGSL module, with the entry point and bindings that plan::Program describes.
/// Features of Vulkan targets alone, such as cooperative matrices, are printed only for listings.
std::string wgsl(const kernel::Kernel& kernel);

}  // namespace weft::render
