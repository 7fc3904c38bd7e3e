// A GL context, the scope that makes it current, and RAII handles for GL objects.
#pragma once

#include <utility>

#include "base/error.h"
#include "runtime/device/device.h"
#include "runtime/device/gl/functions.h"

namespace weft::device::gl {

/// What differs between EGL and WebGL2. The functions need the context to be `Current`.
class Context : public Object {
 public:
  /// Whether the driver has the extension, which is named without "GL_" and may then be used.
  virtual bool enable(std::string_view extension) = 0;
  /// The name of the GPU.
  virtual std::string renderer() = 0;
  /// The adapter's index in `list_adapters`.
  virtual int adapter() const = 0;
  /// Copies from the bound pixel pack buffer. False if that failed.
  virtual bool read_pack_buffer(int64_t offset, std::span<std::byte> destination) = 0;

  /// Set permanently once the context is lost or reset.
  const std::optional<Error>& loss();
  void check_loss();
  /// Does not ask the driver, and so needs no current context.
  void check_known_loss() const {
    if (loss_) throw Error(*loss_);
  }
  /// Throws if a call has failed since the last check. In a browser this waits for another process.
  template <typename... Args>
  void check(fmt::format_string<Args...> what, Args&&... args) {
    const GLenum error = gl().GetError();
    if (error != GL_NO_ERROR) report(error, fmt::format(what, std::forward<Args>(args)...));
  }

 private:
  friend class Current;

  /// Makes the context current on this thread. False if it cannot.
  virtual bool enter() = 0;
  /// Restores the context that was current before.
  virtual void leave() = 0;
  virtual bool is_lost() = 0;

  [[noreturn]] void report(GLenum error, std::string_view what);

  int depth_ = 0;  // How many `Current`s there are.
  std::optional<Error> loss_;
};

/// The context of the adapter that `options` ask for.
std::unique_ptr<Context> make_context(const DeviceOptions& options);

/// Keeps a context current for a scope. Between device calls no thread holds the context, so any
/// thread may make the next call, and the application's own context is restored. Nesting is free.
class Current {
 public:
  explicit Current(Context& context);
  /// For destructors: test the result.
  Current(Context& context, std::nothrow_t);
  Current(const Current&) = delete;
  Current& operator=(const Current&) = delete;
  ~Current();

  explicit operator bool() const { return context_ != nullptr; }

 private:
  Context* context_ = nullptr;
};

/// Owns a GL object.
template <typename Name, void (*Delete)(Name)>
class Owned {
 public:
  Owned() = default;
  Owned(Context& context, Name name) : context_(&context), name_(name) {}
  Owned(Owned&& other) noexcept : context_(other.context_), name_(std::exchange(other.name_, {})) {}
  Owned& operator=(Owned&& other) noexcept {
    std::swap(context_, other.context_);
    std::swap(name_, other.name_);
    return *this;
  }
  ~Owned() {
    if (!name_) return;
    if (const Current current(*context_, std::nothrow); current) Delete(name_);
  }

  Name get() const { return name_; }

 private:
  Context* context_ = nullptr;
  Name name_{};
};

inline void delete_buffer(GLuint name) { gl().DeleteBuffers(1, &name); }
inline void delete_fence(GLsync fence) { gl().DeleteSync(fence); }
inline void delete_framebuffer(GLuint name) { gl().DeleteFramebuffers(1, &name); }
inline void delete_program(GLuint name) { gl().DeleteProgram(name); }
inline void delete_query(GLuint name) { gl().DeleteQueries(1, &name); }
inline void delete_shader(GLuint name) { gl().DeleteShader(name); }
inline void delete_texture(GLuint name) { gl().DeleteTextures(1, &name); }

using BufferHandle = Owned<GLuint, delete_buffer>;
using FenceHandle = Owned<GLsync, delete_fence>;
using FramebufferHandle = Owned<GLuint, delete_framebuffer>;
using ProgramHandle = Owned<GLuint, delete_program>;
using QueryHandle = Owned<GLuint, delete_query>;
using ShaderHandle = Owned<GLuint, delete_shader>;
using TextureHandle = Owned<GLuint, delete_texture>;

/// One new name from a function such as `GenTextures`.
inline GLuint generate(decltype(&::glGenTextures) function) {
  GLuint name = 0;
  function(1, &name);
  return name;
}

}  // namespace weft::device::gl
