// Wraps a user's GLSL functions in a fragment shader, for custom kernels on the gl device.
#pragma once

#include <string>
#include <vector>

#include "base/dtype.h"

namespace weft::detail::custom {

/// The first line number of Weft's prelude. The user's lines are numbered from one.
constexpr int kFirstPreludeLine = 1000000;

/// The GLSL type of a tensor element or a parameter. Empty if GLSL has no such type.
std::string_view glsl_type(DType dtype);

/// The types of a GLSL kernel's inputs, outputs and parameters.
struct GlslSignature {
  std::vector<DType> inputs;
  std::vector<DType> outputs;
  std::vector<std::pair<std::string, DType>> parameters;
};

/// The fragment shader that draws one output, in the layout of compiler/render/glsl.h. Its uniforms
/// are the input sizes, the output sizes and the parameters.
std::string glsl_program(const std::string& functions, const GlslSignature& signature,
                         size_t output);

}  // namespace weft::detail::custom
