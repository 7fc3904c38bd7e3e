// Fragment shader programs and their bindings. Creating either needs a current context.
#pragma once

#include "runtime/device/gl/buffers.h"

namespace weft::device::gl {

/// The vertex shader of every program: one triangle that covers the viewport.
ShaderHandle make_vertex_shader(Context& context);

class GlProgram final : public Program {
 public:
  /// Only starts to compile and link, so that the driver can work on many programs at once.
  GlProgram(Context& context, const ProgramSource& source, GLuint vertex_shader);
  /// Waits for the driver, and finds the uniforms.
  void finish();

  const std::string& name() const { return name_; }
  GLuint handle() const { return program_.get(); }
  /// The program must be in use.
  void set_width_bits(const std::vector<GLuint>& width_bits);

 private:
  friend struct GlBinding;

  Context& context_;
  std::string name_;
  ShaderHandle shader_;  // Kept until `finish`, for its log.
  ProgramHandle program_;

  size_t storage_count_;
  bool has_uniforms_;
  size_t written_;
  std::vector<size_t> sampled_;  // The storage buffer on each texture unit.
  GLint width_bits_location_ = -1;
  std::vector<GLuint> width_bits_;  // The uniform's current value.
};

/// A texture as a texture unit holds it.
struct Sampled {
  GLenum kind = GL_TEXTURE_2D;
  GLuint name = 0;

  bool operator==(const Sampled&) const = default;
};

struct UniformRange {
  GLuint buffer = 0;
  int64_t offset = 0;
  int64_t size = 0;

  bool operator==(const UniformRange&) const = default;
};

/// The state for a program's draws. It owns none of the objects that it names.
struct GlBinding final : Binding {
  GlBinding(const ProgramPtr& bound, std::span<const Range> ranges);

  std::shared_ptr<GlProgram> program;
  std::vector<Sampled> inputs;  // By texture unit.
  std::vector<GLuint> width_bits;
  UniformRange uniforms;

  GLuint output = 0;
  GLuint framebuffer = 0;
  TextureLayout output_layout;
};

}  // namespace weft::device::gl
