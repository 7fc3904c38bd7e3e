// Commands, as GL calls.
#pragma once

#include "runtime/device/gl/capabilities.h"
#include "runtime/device/gl/program.h"

namespace weft::device::gl {

struct DrawStep {
  std::shared_ptr<const GlBinding> binding;
  std::vector<Rectangle> bands;
};

struct CopyStep {
  GLuint from_framebuffer = 0;
  GLuint to_texture = 0;
  std::vector<Move> moves;
};

struct ClearStep {
  struct Part {
    Rectangle texels;
    unsigned channels = 0;  // A bit for each.
  };
  GLuint framebuffer = 0;
  std::vector<Part> parts;
};

/// A command with its rectangles worked out.
using Step = std::variant<DrawStep, CopyStep, ClearStep>;

/// The context must be current.
Step prepare(const Command& command);

/// Runs steps, and leaves out the state changes that would change nothing. No other calls may bind
/// anything while it lives. It finds the texture units empty and leaves them so.
class Replay {
 public:
  Replay() = default;
  Replay(const Replay&) = delete;
  Replay& operator=(const Replay&) = delete;
  ~Replay();

  void run(const Step& step);

 private:
  void run(const DrawStep& step);
  void run(const CopyStep& step);
  void run(const ClearStep& step);

  void bind_framebuffer(GLuint framebuffer);
  void bind_texture(size_t unit, Sampled texture);
  void activate(size_t unit);

  GLuint program_ = 0;
  GLuint framebuffer_ = 0;
  UniformRange uniforms_;
  Rectangle viewport_;
  std::array<Sampled, kMostTextureUnits> units_;
  size_t active_unit_ = SIZE_MAX;
  int unflushed_draws_ = 0;
};

}  // namespace weft::device::gl
