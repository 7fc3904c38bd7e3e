#pragma once

#include <string>
#include <vector>

#include "base/dtype.h"

namespace weft::detail::custom {

/// The user's lines are numbered from one, and those that Weft puts before them from here.
constexpr int kFirstPreludeLine = 1000000;

/// The type of a tensor's elements or of a parameter in GLSL. Empty if it has none.
std::string_view glsl_type(DType dtype);

/// What a user's GLSL functions are called with.
struct GlslFrame {
  std::vector<DType> inputs;
  std::vector<DType> outputs;
  std::vector<std::pair<std::string, DType>> parameters;
};

/// The fragment shader that draws one of the outputs, as compiler/render/glsl.h lays one out. Its
/// uniforms are the size of each input, that of each output, and the parameters.
std::string glsl_program(const std::string& functions, const GlslFrame& frame, size_t output);

}  // namespace weft::detail::custom
