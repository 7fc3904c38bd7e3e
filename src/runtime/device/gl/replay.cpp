#include "runtime/device/gl/replay.h"

#include <algorithm>

namespace weft::device::gl {
namespace {

// A GPU watchdog times all the draws of one flush together.
constexpr int kMaxUnflushedDraws = 8;
constexpr unsigned kAllChannels = 0xf;

Step step_for(const Dispatch& dispatch) {
  auto binding = std::static_pointer_cast<const GlBinding>(dispatch.binding);
  auto bands = binding->output_layout.bands(dispatch.workgroups[0], dispatch.workgroups[1]);
  return DrawStep{std::move(binding), std::move(bands)};
}

Step step_for(const Copy& copy) {
  Texture& from = plain_texture(copy.from);
  const Texture& to = plain_texture(copy.to);
  ensure(&from != &to, "a texture cannot be copied to itself");
  ensure((copy.from.offset | copy.to.offset | copy.from.size) % kTexelBytes == 0,
         "only whole texels can be copied");
  const TexelRange range = from.layout().texels_of(copy.from.offset, copy.from.size);
  return CopyStep{from.framebuffer(), to.name(),
                  plan_copy(from.layout(), range, to.layout(), copy.to.offset / kTexelBytes)};
}

Step step_for(const Clear& clear) {
  Texture& texture = plain_texture(clear.range);
  ClearStep step{.framebuffer = texture.framebuffer()};
  const int64_t end = (clear.range.offset + clear.range.size) / 4;
  // The range is a partial texel, then whole texels, then another partial texel.
  for (int64_t word = clear.range.offset / 4; word < end;) {
    const int64_t channel = word % 4;
    const int64_t channels = std::min(4 - channel, end - word);
    const int64_t texels = channels == 4 ? (end - word) / 4 : 1;
    for (const Rectangle& rectangle : texture.layout().cover({word / 4, texels})) {
      step.parts.push_back({rectangle, ((1U << channels) - 1) << channel});
    }
    word += texels * channels;
  }
  return step;
}

void mask_channels(unsigned channels) {
  gl().ColorMask(channels & 1, channels >> 1 & 1, channels >> 2 & 1, channels >> 3 & 1);
}

}  // namespace

Step prepare(const Command& command) {
  return std::visit([](const auto& each) { return step_for(each); }, command);
}

Replay::~Replay() {
  for (size_t unit = 0; unit < units_.size(); ++unit) bind_texture(unit, {});
}

void Replay::run(const Step& step) {
  std::visit([this](const auto& each) { run(each); }, step);
}

void Replay::run(const DrawStep& step) {
  const GlBinding& binding = *step.binding;
  if (std::exchange(program_, binding.program->handle()) != binding.program->handle()) {
    gl().UseProgram(program_);
  }
  binding.program->set_width_bits(binding.width_bits);
  if (binding.uniforms.buffer != 0 && binding.uniforms != uniforms_) {
    uniforms_ = binding.uniforms;
    gl().BindBufferRange(GL_UNIFORM_BUFFER, 0, uniforms_.buffer, uniforms_.offset, uniforms_.size);
  }
  for (size_t unit = 0; unit < units_.size(); ++unit) {
    if (unit < binding.inputs.size()) {
      bind_texture(unit, binding.inputs[unit]);
    } else if (units_[unit].name == binding.output) {
      bind_texture(unit, {});  // A browser may see a feedback loop.
    }
  }
  bind_framebuffer(binding.framebuffer);

  for (const Rectangle& band : step.bands) {
    if (std::exchange(viewport_, band) != band) {
      gl().Viewport(band.x, band.y, band.width, band.height);
    }
    gl().DrawArrays(GL_TRIANGLES, 0, 3);
    if (++unflushed_draws_ == kMaxUnflushedDraws || step.bands.size() > 1) {
      gl().Flush();
      unflushed_draws_ = 0;
    }
  }
}

void Replay::run(const CopyStep& step) {
  bind_framebuffer(step.from_framebuffer);
  bind_texture(0, {GL_TEXTURE_2D, step.to_texture});
  activate(0);
  for (const auto& [from, x, y] : step.moves) {
    gl().CopyTexSubImage2D(GL_TEXTURE_2D, 0, x, y, from.x, from.y, from.width, from.height);
  }
}

void Replay::run(const ClearStep& step) {
  constexpr GLuint kZeros[4] = {};
  bind_framebuffer(step.framebuffer);
  gl().Enable(GL_SCISSOR_TEST);
  for (const auto& [texels, channels] : step.parts) {
    gl().Scissor(texels.x, texels.y, texels.width, texels.height);
    mask_channels(channels);
    gl().ClearBufferuiv(GL_COLOR, 0, kZeros);
  }
  mask_channels(kAllChannels);
  gl().Disable(GL_SCISSOR_TEST);
}

void Replay::bind_framebuffer(GLuint framebuffer) {
  if (std::exchange(framebuffer_, framebuffer) == framebuffer) return;
  gl().BindFramebuffer(GL_FRAMEBUFFER, framebuffer);
}

void Replay::bind_texture(size_t unit, Sampled texture) {
  const Sampled old = std::exchange(units_[unit], texture);
  if (old == texture) return;
  activate(unit);
  // A unit has a place for each kind of texture.
  if (old.kind != texture.kind && old.name != 0) gl().BindTexture(old.kind, 0);
  gl().BindTexture(texture.kind, texture.name);
}

void Replay::activate(size_t unit) {
  if (std::exchange(active_unit_, unit) != unit) gl().ActiveTexture(GL_TEXTURE0 + unit);
}

}  // namespace weft::device::gl
