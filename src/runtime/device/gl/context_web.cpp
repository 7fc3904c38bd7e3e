// The WebGL2 context that the page made.
#ifdef __EMSCRIPTEN__

#include <emscripten/html5_webgl.h>

#include "runtime/device/gl/backend.h"
#include "runtime/device/gl/capabilities.h"

// WebGL2 has this in place of mapped buffers.
// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" void glGetBufferSubData(GLenum target, GLintptr offset, GLsizeiptr size, void* data);

namespace weft::device::gl {
namespace {

class WebContext final : public Context {
 public:
  bool enable(std::string_view extension) override {
    return emscripten_webgl_enable_extension(ours_, std::string(extension).c_str());
  }

  std::string renderer() override {
    constexpr GLenum kUnmaskedRenderer = 0x9246;
    return get_string(enable("WEBGL_debug_renderer_info") ? kUnmaskedRenderer : GL_RENDERER);
  }

  int adapter() const override { return 0; }

  bool read_pack_buffer(int64_t offset, std::span<std::byte> destination) override {
    glGetBufferSubData(GL_PIXEL_PACK_BUFFER, static_cast<GLintptr>(offset), std::ssize(destination),
                       destination.data());
    return true;
  }

 private:
  bool enter() override {
    theirs_ = emscripten_webgl_get_current_context();
    return emscripten_webgl_make_context_current(ours_) == EMSCRIPTEN_RESULT_SUCCESS;
  }

  void leave() override { emscripten_webgl_make_context_current(theirs_); }
  bool is_lost() override { return emscripten_is_webgl_context_lost(ours_); }

  EMSCRIPTEN_WEBGL_CONTEXT_HANDLE ours_ = emscripten_webgl_get_current_context();
  EMSCRIPTEN_WEBGL_CONTEXT_HANDLE theirs_ = 0;
};

}  // namespace

std::vector<DeviceInfo> list_adapters() {
  if (!unavailable_reason().empty()) return {};
  WebContext context;
  return {query_capabilities(context, /*full_limits=*/true).info};
}

const std::string& unavailable_reason() {
  static std::string reason;
  reason = emscripten_webgl_get_current_context() != 0 ? "" : "no WebGL2 context is current";
  return reason;
}

std::unique_ptr<Context> make_context(const DeviceOptions&) {
  if (!unavailable_reason().empty()) {
    fail(ErrorKind::Device, "GL is not available: {}", unavailable_reason());
  }
  return std::make_unique<WebContext>();
}

}  // namespace weft::device::gl

#endif
