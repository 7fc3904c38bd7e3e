// Translates device commands into GL draws, copies and clears, and replays them.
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

/// Runs steps, skipping redundant state changes. Nothing else may bind GL objects while a Replay
/// lives. The texture units must start empty, and are left empty.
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
  std::array<Sampled, kMaxTextureUnits> units_;
  size_t active_unit_ = SIZE_MAX;
  int unflushed_draws_ = 0;
};

}  // namespace weft::device::gl
