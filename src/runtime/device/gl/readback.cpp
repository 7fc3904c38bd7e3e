#include "runtime/device/gl/readback.h"

#include <algorithm>

namespace weft::device::gl {
namespace {

bool has_passed(GLsync fence) {
  return fence == nullptr || gl().ClientWaitSync(fence, 0, 0) != GL_TIMEOUT_EXPIRED;
}

}  // namespace

void Readback::start(Texture& texture, int64_t offset, std::span<std::byte> destination,
                     ReadCallback on_done) {
  const auto reading = std::make_shared<Reading>(Reading{std::move(on_done)});
  while (!destination.empty()) {
    const int64_t skipped = offset % kTexelBytes;
    const int64_t size = std::min<int64_t>(std::ssize(destination), kLargestTransfer - skipped);
    while (!kIsBrowser && busy_bytes_ + size > kMaxBytesInFlight) finish_oldest();
    parts_.push_back({reading, size == std::ssize(destination), destination.first(size), skipped});
    try {
      start(texture, offset, parts_.back());
    } catch (const Error& error) {
      reading->error = error;
    }
    destination = destination.subspan(size);
    offset += size;
  }
}

void Readback::start(Texture& texture, int64_t offset, Part& part) {
  context_.check_loss();
  const TexelRange range = texture.layout().texels_of(offset, std::ssize(part.destination));
  std::tie(part.buffer_bytes, part.buffer) = take_buffer(size_class(range.count * kTexelBytes));
  busy_bytes_ += part.buffer_bytes;

  gl().BindFramebuffer(GL_FRAMEBUFFER, texture.framebuffer());
  uintptr_t position = 0;
  for (const Rectangle& each : texture.layout().cover(range)) {
    gl().ReadPixels(each.x, each.y, each.width, each.height, GL_RGBA_INTEGER, GL_UNSIGNED_INT,
                    reinterpret_cast<void*>(position));  // NOLINT(performance-no-int-to-ptr)
    position += each.texels() * kTexelBytes;
  }
  if (!kIsBrowser) context_.check("a device read failed");
  part.fence = {context_, gl().FenceSync(GL_SYNC_GPU_COMMANDS_COMPLETE, 0)};
}

std::pair<int64_t, BufferHandle> Readback::take_buffer(int64_t bytes) {
  if (const auto smallest = idle_.lower_bound(bytes); smallest != idle_.end()) {
    auto node = idle_.extract(smallest);
    gl().BindBuffer(GL_PIXEL_PACK_BUFFER, node.mapped().get());
    return {node.key(), std::move(node.mapped())};
  }
  // The idle buffers are too small. Freeing them keeps the pool within its peak use.
  trim();
  BufferHandle buffer(context_, generate(gl().GenBuffers));
  gl().BindBuffer(GL_PIXEL_PACK_BUFFER, buffer.get());
  gl().BufferData(GL_PIXEL_PACK_BUFFER, bytes, nullptr, GL_STREAM_READ);
  context_.check("cannot allocate {} bytes to read from the device", bytes);
  on_staging_(bytes);
  return {bytes, std::move(buffer)};
}

void Readback::collect(bool wait) {
  while (!parts_.empty() && (wait || context_.loss() || has_passed(parts_.front().fence.get()))) {
    finish_oldest();
  }
}

void Readback::finish_oldest() {
  Part part = std::move(parts_.front());
  parts_.pop_front();
  std::optional<Error>& error = part.reading->error;
  if (!error && !context_.loss()) {
    gl().BindBuffer(GL_PIXEL_PACK_BUFFER, part.buffer.get());
    if (!context_.read_pack_buffer(part.skipped_bytes, part.destination)) {
      const bool is_full = gl().GetError() == GL_OUT_OF_MEMORY;
      error.emplace(is_full ? ErrorKind::OutOfMemory : ErrorKind::Device, "a device read failed");
    }
  }
  if (context_.loss()) error = context_.loss();  // What was copied then means nothing.

  busy_bytes_ -= part.buffer_bytes;
  if (part.buffer_bytes > 0) idle_.emplace(part.buffer_bytes, std::move(part.buffer));
  if (part.is_last) part.reading->on_done(error);
}

void Readback::trim() {
  for (const auto& [bytes, buffer] : std::exchange(idle_, {})) on_staging_(-bytes);
}

}  // namespace weft::device::gl
