#include "runtime/device/gl/buffers.h"

#include <numeric>

#include "base/math.h"

namespace weft::device::gl {
namespace {

GLenum internal_format(int channels) {
  ensure(channels == 1 || channels == 2 || channels == 4, "a texel has 1, 2 or 4 channels");
  if (channels == 4) return GL_RGBA32UI;
  return channels == 2 ? GL_RG32UI : GL_R32UI;
}

}  // namespace

Texture::Texture(Context& context, int64_t size, Usage usage, int max_side)
    : GlBuffer(size, usage),
      context_(context),
      layout_(TextureLayout::of(size, usage.format, max_side)),
      texture_(context, generate(gl().GenTextures)) {
  const GLenum format = internal_format(usage.format.channels);
  gl().BindTexture(kind(), name());
  if (kind() == GL_TEXTURE_2D) {
    gl().TexStorage2D(kind(), 1, format, layout_.width, layout_.height);
  } else {
    gl().TexStorage3D(kind(), 1, format, layout_.width, layout_.height, usage.format.planes);
  }
  // With the default filters, an integer texture reads as zeros.
  gl().TexParameteri(kind(), GL_TEXTURE_MIN_FILTER, GL_NEAREST);
  gl().TexParameteri(kind(), GL_TEXTURE_MAG_FILTER, GL_NEAREST);
  gl().BindTexture(kind(), 0);
  context.check("cannot allocate {} bytes on the device", size);
}

GLuint Texture::framebuffer() {
  if (framebuffer_.get() != 0) return framebuffer_.get();
  FramebufferHandle made(context_, generate(gl().GenFramebuffers));
  gl().BindFramebuffer(GL_FRAMEBUFFER, made.get());
  if (kind() == GL_TEXTURE_2D) {
    gl().FramebufferTexture2D(GL_FRAMEBUFFER, GL_COLOR_ATTACHMENT0, kind(), name(), 0);
  } else {
    const int planes = layout_.format.planes;
    std::vector<GLenum> attachments(planes);
    std::iota(attachments.begin(), attachments.end(), GL_COLOR_ATTACHMENT0);
    for (int plane = 0; plane < planes; ++plane) {
      gl().FramebufferTextureLayer(GL_FRAMEBUFFER, attachments[plane], name(), 0, plane);
    }
    gl().DrawBuffers(planes, attachments.data());
  }
  if (!kIsBrowser) context_.check("cannot draw to a texture");
  framebuffer_ = std::move(made);
  return framebuffer_.get();
}

bool Texture::is_drawable() {
  gl().BindFramebuffer(GL_FRAMEBUFFER, framebuffer());
  return gl().CheckFramebufferStatus(GL_FRAMEBUFFER) == GL_FRAMEBUFFER_COMPLETE;
}

void Texture::upload(int64_t offset, std::span<const std::byte> bytes) {
  gl().BindTexture(GL_TEXTURE_2D, name());
  for (const Rectangle& part : layout_.cover(layout_.texels_of(offset, std::ssize(bytes)))) {
    gl().TexSubImage2D(GL_TEXTURE_2D, 0, part.x, part.y, part.width, part.height, GL_RGBA_INTEGER,
                       GL_UNSIGNED_INT, bytes.data());
    bytes = bytes.subspan(part.texels() * kTexelBytes);
  }
  gl().BindTexture(GL_TEXTURE_2D, 0);
}

UniformBuffer::UniformBuffer(Context& context, int64_t size)
    : GlBuffer(size, kUniforms), buffer_(context, generate(gl().GenBuffers)) {
  gl().BindBuffer(GL_UNIFORM_BUFFER, name());
  gl().BufferData(GL_UNIFORM_BUFFER, round_up(size, kTexelBytes), nullptr, GL_DYNAMIC_DRAW);
  context.check("cannot allocate {} bytes on the device", size);
}

void UniformBuffer::upload(int64_t offset, std::span<const std::byte> bytes) {
  gl().BindBuffer(GL_UNIFORM_BUFFER, name());
  gl().BufferSubData(GL_UNIFORM_BUFFER, offset, std::ssize(bytes), bytes.data());
}

Texture& plain_texture(const Range& range) {
  ensure(range.buffer->usage() == kStorage, "only the default format is read, copied or cleared");
  ensure(range.offset + range.size <= range.buffer->size(), "a range ends beyond its buffer");
  return static_cast<Texture&>(*range.buffer);
}

}  // namespace weft::device::gl
