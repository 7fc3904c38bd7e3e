#include "runtime/device/gl/program.h"

#include <algorithm>

#include "base/math.h"

namespace weft::device::gl {
namespace {

constexpr std::string_view kVertexShader = R"(#version 300 es
void main() {
  gl_Position = vec4(gl_VertexID == 1 ? 3.0 : -1.0, gl_VertexID == 2 ? 3.0 : -1.0, 0.0, 1.0);
}
)";

ShaderHandle start_compiling(Context& context, GLenum stage, std::string_view code) {
  ShaderHandle shader(context, gl().CreateShader(stage));
  const GLchar* text = code.data();
  const auto length = static_cast<GLint>(code.size());
  gl().ShaderSource(shader.get(), 1, &text, &length);
  gl().CompileShader(shader.get());
  return shader;
}

// The start of a shader's or a program's log, as one line.
std::string log_of(GLuint object, decltype(&::glGetShaderInfoLog) get_log) {
  constexpr GLsizei kLongest = 1024;
  std::string log(kLongest, '\0');
  GLsizei length = 0;
  get_log(object, kLongest, &length, log.data());
  log.resize(length);
  std::ranges::replace_if(log, [](unsigned char c) { return c < ' '; }, ' ');
  log.erase(log.find_last_not_of(' ') + 1);
  return log;
}

}  // namespace

ShaderHandle make_vertex_shader(Context& context) {
  const Current current(context);
  return start_compiling(context, GL_VERTEX_SHADER, kVertexShader);
}

GlProgram::GlProgram(Context& context, const ProgramSource& source, GLuint vertex_shader)
    : context_(context),
      name_(source.name),
      shader_(start_compiling(context, GL_FRAGMENT_SHADER, source.code)),
      program_(context, gl().CreateProgram()),
      storage_count_(source.writes.size()),
      has_uniforms_(source.has_uniforms),
      written_(std::find(source.writes.begin(), source.writes.end(), true) -
               source.writes.begin()) {
  if (std::count(source.writes.begin(), source.writes.end(), true) != 1) {
    internal_error(fmt::format("kernel {} must write exactly one texture", name_));
  }
  gl().AttachShader(handle(), vertex_shader);
  gl().AttachShader(handle(), shader_.get());
  gl().LinkProgram(handle());
}

void GlProgram::finish() {
  GLint is_linked = GL_FALSE;
  gl().GetProgramiv(handle(), GL_LINK_STATUS, &is_linked);
  if (is_linked == GL_FALSE) {
    context_.check("cannot compile kernel {}", name_);
    context_.check_loss();
    fail(ErrorKind::Device, "cannot compile kernel {}: {} {}", name_,
         log_of(shader_.get(), gl().GetShaderInfoLog), log_of(handle(), gl().GetProgramInfoLog));
  }
  shader_ = {};

  // The uniform block needs no setup: its default binding point is 0.
  gl().UseProgram(handle());
  width_bits_location_ = gl().GetUniformLocation(handle(), "width_bits");
  for (size_t i = 0; i < storage_count_; ++i) {
    if (i == written_) continue;
    const GLint location = gl().GetUniformLocation(handle(), fmt::format("buffer{}", i).c_str());
    if (location < 0) continue;  // The driver found it unused.
    gl().Uniform1i(location, static_cast<GLint>(sampled_.size()));
    sampled_.push_back(i);
  }
}

void GlProgram::set_width_bits(const std::vector<GLuint>& width_bits) {
  if (width_bits_location_ < 0 || width_bits == width_bits_) return;
  width_bits_ = width_bits;
  gl().Uniform1uiv(width_bits_location_, static_cast<GLsizei>(width_bits.size()),
                   width_bits.data());
}

GlBinding::GlBinding(const ProgramPtr& bound, std::span<const Range> ranges)
    : program(std::static_pointer_cast<GlProgram>(bound)) {
  const auto require = [&](bool holds, std::string_view what) {
    if (!holds) internal_error(fmt::format("kernel {} {}", program->name(), what));
  };
  require(ranges.size() == program->storage_count_ + (program->has_uniforms_ ? 1 : 0),
          "is bound to the wrong number of buffers");

  std::vector<Texture*> textures;
  for (const Range& range : ranges.first(program->storage_count_)) {
    require(!range.buffer->usage().holds_uniforms && range.offset == 0,
            "must be bound to whole textures");
    textures.push_back(static_cast<Texture*>(range.buffer));
    width_bits.push_back(textures.back()->layout().width_bits());
  }
  Texture* written = textures[program->written_];
  require(std::ranges::count(textures, written) == 1, "reads the texture that it writes");
  output = written->name();
  framebuffer = written->framebuffer();
  output_layout = written->layout();
  for (const size_t i : program->sampled_) {
    inputs.push_back({textures[i]->kind(), textures[i]->name()});
  }

  if (program->has_uniforms_) {
    const Range& range = ranges.back();
    require(range.buffer->usage().holds_uniforms, "must get its sizes from a uniform buffer");
    // A block's size is a whole number of vectors, and WebGL2 draws nothing with less.
    uniforms = {static_cast<UniformBuffer*>(range.buffer)->name(), range.offset,
                round_up(range.size, kTexelBytes)};
  }
}

}  // namespace weft::device::gl
