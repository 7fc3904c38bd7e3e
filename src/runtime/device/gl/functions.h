// The GL functions that the device calls.
#pragma once

// The prototypes give the functions' types. Only a browser build links them.
#define GL_GLEXT_PROTOTYPES
#include <GLES3/gl3.h>
// The extensions need the types above.
#include <GLES2/gl2ext.h>

#define WEFT_GL_FUNCTIONS(X)   \
  X(ActiveTexture)             \
  X(AttachShader)              \
  X(BeginQuery)                \
  X(BindBuffer)                \
  X(BindBufferRange)           \
  X(BindFramebuffer)           \
  X(BindTexture)               \
  X(BufferData)                \
  X(BufferSubData)             \
  X(CheckFramebufferStatus)    \
  X(ClearBufferuiv)            \
  X(ClientWaitSync)            \
  X(ColorMask)                 \
  X(CompileShader)             \
  X(CopyTexSubImage2D)         \
  X(CreateProgram)             \
  X(CreateShader)              \
  X(DeleteBuffers)             \
  X(DeleteFramebuffers)        \
  X(DeleteProgram)             \
  X(DeleteQueries)             \
  X(DeleteShader)              \
  X(DeleteSync)                \
  X(DeleteTextures)            \
  X(Disable)                   \
  X(DrawArrays)                \
  X(DrawBuffers)               \
  X(Enable)                    \
  X(EndQuery)                  \
  X(FenceSync)                 \
  X(Finish)                    \
  X(Flush)                     \
  X(FramebufferTexture2D)      \
  X(FramebufferTextureLayer)   \
  X(GenBuffers)                \
  X(GenFramebuffers)           \
  X(GenQueries)                \
  X(GenTextures)               \
  X(GetError)                  \
  X(GetGraphicsResetStatusEXT) \
  X(GetIntegerv)               \
  X(GetProgramInfoLog)         \
  X(GetProgramiv)              \
  X(GetQueryiv)                \
  X(GetQueryObjectui64vEXT)    \
  X(GetQueryObjectuiv)         \
  X(GetShaderInfoLog)          \
  X(GetString)                 \
  X(GetUniformLocation)        \
  X(LinkProgram)               \
  X(MapBufferRange)            \
  X(QueryCounterEXT)           \
  X(ReadPixels)                \
  X(Scissor)                   \
  X(ShaderSource)              \
  X(TexParameteri)             \
  X(TexStorage2D)              \
  X(TexStorage3D)              \
  X(TexSubImage2D)             \
  X(Uniform1i)                 \
  X(Uniform1uiv)               \
  X(UnmapBuffer)               \
  X(UseProgram)                \
  X(Viewport)

#include "base/os/platform.h"

namespace weft::device::gl {

/// The functions, by their names without "gl". They act on the thread's current context.
struct Functions {
// NOLINTBEGIN(*-macro-parentheses, readability-identifier-naming)
#ifdef __EMSCRIPTEN__
#define WEFT_GL_DECLARE(name) static constexpr auto name = &::gl##name;
#else
#define WEFT_GL_DECLARE(name) decltype(&::gl##name) name = nullptr;
#endif
  WEFT_GL_FUNCTIONS(WEFT_GL_DECLARE)
#undef WEFT_GL_DECLARE
  // NOLINTEND(*-macro-parentheses, readability-identifier-naming)
};

#ifdef __EMSCRIPTEN__
constexpr Functions gl() { return {}; }
#else
/// Loads the library on first use. Throws if it is missing.
const Functions& gl();
#endif

inline GLint get_integer(GLenum name) {
  GLint value = 0;
  gl().GetIntegerv(name, &value);
  return value;
}

inline const char* get_string(GLenum name) {
  const GLubyte* text = gl().GetString(name);
  return text != nullptr ? reinterpret_cast<const char*>(text) : "";
}

}  // namespace weft::device::gl
