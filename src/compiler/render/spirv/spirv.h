// The SPIR-V renderer, for Vulkan.
#pragma once

#include <string>

#include "compiler/kernel/kernel.h"

namespace weft::render {

/// The bytes of the kernel as a SPIR-V 1.3 module for Vulkan, with the entry point and bindings
/// that plan::Program describes. Unlike in WGSL, shared memory does not start as zeros.
std::string spirv(const kernel::Kernel& kernel);

}  // namespace weft::render
