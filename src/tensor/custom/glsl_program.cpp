#include "tensor/custom/glsl_program.h"

#include <fmt/core.h>

namespace weft::detail::custom {
namespace {

constexpr std::string_view kProgram = R"(#version 300 es
#line {first_line}
precision highp float;
precision highp int;

layout(location = 0) out uvec4 weft_texel;
uniform uint width_bits[{buffers}];
layout(std140) uniform Sizes {{
{uniforms}}};

uint weft_word(highp usampler2D words, uint bits, int i, int size) {{
  if (i < 0 || i >= size) return 0u;
  uint texel = uint(i) >> 2;
  return texelFetch(words, ivec2(texel & ((1u << bits) - 1u), texel >> bits), 0)[i & 3];
}}
{inputs}
{type} output{output}(int i);
uint weft_result(int i) {{ return i < output{output}_size ? {to_bits}(output{output}(i)) : 0u; }}

void main() {{
  int i = 4 * ((int(gl_FragCoord.y) << width_bits[0]) + int(gl_FragCoord.x));
  weft_texel = uvec4(weft_result(i), weft_result(i + 1), weft_result(i + 2), weft_result(i + 3));
}}
#line 1
{functions}
)";

constexpr std::string_view kInput = R"(
uniform highp usampler2D buffer{1};
{2} input{0}(int i) {{ return {3}(weft_word(buffer{1}, width_bits[{1}], i, input{0}_size)); }}
)";

}  // namespace

std::string_view glsl_type(DType dtype) {
  if (dtype == DType::F32) return "float";
  if (dtype == DType::I32) return "int";
  return dtype == DType::U32 ? "uint" : "";
}

std::string glsl_program(const std::string& functions, const GlslSignature& signature,
                         size_t output) {
  std::string uniforms;
  std::string inputs;
  for (size_t i = 0; i < signature.inputs.size(); ++i) {
    const std::string_view type = glsl_type(signature.inputs[i]);
    uniforms += fmt::format("  int input{}_size;\n", i);
    inputs += fmt::format(kInput, i, i + 1, type, type == "float" ? "uintBitsToFloat" : type);
  }
  for (size_t i = 0; i < signature.outputs.size(); ++i) {
    uniforms += fmt::format("  int output{}_size;\n", i);
  }
  for (const auto& [name, dtype] : signature.parameters) {
    uniforms += fmt::format("  {} {};\n", glsl_type(dtype), name);
  }
  const std::string_view type = glsl_type(signature.outputs[output]);
  return fmt::format(kProgram, fmt::arg("first_line", kFirstPreludeLine),
                     fmt::arg("buffers", signature.inputs.size() + 1),
                     fmt::arg("uniforms", uniforms), fmt::arg("inputs", inputs),
                     fmt::arg("type", type), fmt::arg("output", output),
                     fmt::arg("to_bits", type == "float" ? "floatBitsToUint" : "uint"),
                     fmt::arg("functions", functions));
}

}  // namespace weft::detail::custom
