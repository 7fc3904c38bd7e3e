// Buffers as GL textures and uniform buffers. All but the destructors need a current context.
#pragma once

#include "runtime/device/gl/context.h"
#include "runtime/device/gl/texture_layout.h"

namespace weft::device::gl {

class GlBuffer : public Buffer {
 public:
  using Buffer::Buffer;

  /// `offset` and the size of `bytes` are multiples of `kTexelBytes`. WebGL2 takes the bytes as an
  /// array of words, so they must be aligned like one.
  virtual void upload(int64_t offset, std::span<const std::byte> bytes) = 0;
};

/// A storage buffer. Its channels are unsigned integers, which keep every bit and which all devices
/// can draw to.
class Texture final : public GlBuffer {
 public:
  Texture(Context& context, int64_t size, Usage usage, int max_side);

  const TextureLayout& layout() const { return layout_; }
  GLuint name() const { return texture_.get(); }
  GLenum kind() const { return layout_.format.planes > 1 ? GL_TEXTURE_2D_ARRAY : GL_TEXTURE_2D; }
  /// Has a colour attachment for each plane. It is made on first use, which also binds it.
  GLuint framebuffer();
  /// Whether the driver accepts that framebuffer. In a browser this waits for another process.
  bool is_drawable();

  void upload(int64_t offset, std::span<const std::byte> bytes) override;

 private:
  Context& context_;
  TextureLayout layout_;
  TextureHandle texture_;
  FramebufferHandle framebuffer_;
};

class UniformBuffer final : public GlBuffer {
 public:
  UniformBuffer(Context& context, int64_t size);

  GLuint name() const { return buffer_.get(); }

  void upload(int64_t offset, std::span<const std::byte> bytes) override;

 private:
  BufferHandle buffer_;
};

/// The texture of a range that is to be read, copied or cleared.
Texture& plain_texture(const Range& range);

}  // namespace weft::device::gl
