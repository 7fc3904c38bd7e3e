// The GLSL renderer, for OpenGL ES and WebGL 2.
#pragma once

#include <string>

#include "compiler/kernel/kernel.h"

namespace weft::render {

/// The kernel as a GLSL ES 3.00 fragment shader, for a target without compute shaders.
///
/// - Every buffer is a texture of 32-bit unsigned channels whose width is a power of two, with its
///   texels in rows. `uniform uint width_bits[]` holds the logarithm of each buffer's width.
/// - Buffer `i`, if it is read, is `buffer<i>`: a `usampler2D`, or with several planes a
///   `usampler2DArray`.
/// - The one buffer that is written has plane `p` as colour attachment `p`. The fragment at a texel
///   computes that texel.
/// - The uniforms, if there are any, are the block `Sizes`.
std::string glsl(const kernel::Kernel& kernel);

}  // namespace weft::render
