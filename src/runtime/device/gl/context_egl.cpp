// Headless GL contexts, through EGL.
#ifndef __EMSCRIPTEN__

#define EGL_NO_X11
#define EGL_EGLEXT_PROTOTYPES
#include <EGL/egl.h>
#include <EGL/eglext.h>

#include <algorithm>

#include "base/os/shared_library.h"
#include "base/parallel.h"
#include "runtime/device/adapters.h"
#include "runtime/device/gl/backend.h"
#include "runtime/device/gl/capabilities.h"

#define WEFT_EGL_FUNCTIONS(X) \
  X(eglBindAPI)               \
  X(eglChooseConfig)          \
  X(eglCreateContext)         \
  X(eglDestroyContext)        \
  X(eglGetCurrentContext)     \
  X(eglGetCurrentDisplay)     \
  X(eglGetCurrentSurface)     \
  X(eglGetPlatformDisplayEXT) \
  X(eglInitialize)            \
  X(eglMakeCurrent)           \
  X(eglQueryAPI)              \
  X(eglQueryDeviceStringEXT)  \
  X(eglQueryDevicesEXT)       \
  X(eglQueryString)

namespace weft::device::gl {
namespace {

/// EGL's functions, and GL's.
struct Library {
#define WEFT_DECLARE(name) decltype(&::name) name = nullptr;  // NOLINT(*-macro-parentheses)
  WEFT_EGL_FUNCTIONS(WEFT_DECLARE)  // NOLINT(readability-identifier-naming)
#undef WEFT_DECLARE
  Functions common;
};

Library load() {
  const SharedLibrary egl("libEGL.so.1");
  if (!egl.failure().empty())
    fail(ErrorKind::Device, "cannot load EGL; install libegl1: {}", egl.failure());
  const auto look_up = egl.find<decltype(&::eglGetProcAddress)>("eglGetProcAddress");
  const auto find = [&]<typename F>(F& function, const std::string& name) {
    function = look_up != nullptr ? reinterpret_cast<F>(look_up(name.c_str())) : nullptr;
    if (function == nullptr && !name.ends_with("EXT")) {
      fail(ErrorKind::Device, "libEGL.so.1 lacks {}", name);
    }
  };

  Library library;
#define WEFT_FIND(name) find(library.name, #name);
  WEFT_EGL_FUNCTIONS(WEFT_FIND)
#undef WEFT_FIND
#define WEFT_FIND(name) find(library.common.name, "gl" #name);
  WEFT_GL_FUNCTIONS(WEFT_FIND)
#undef WEFT_FIND
  return library;
}

const Library& egl() {
  static Library library = load();  // Not const, so that tests can make its entries fail.
  return library;
}

bool lists(const char* words, std::string_view word) {
  return words != nullptr &&
         fmt::format(" {} ", words).find(fmt::format(" {} ", word)) != std::string::npos;
}

bool has_extension(EGLDisplay display, std::string_view name) {
  return lists(egl().eglQueryString(display, EGL_EXTENSIONS), name);
}

EGLContext create_context(EGLDisplay display) {
  constexpr EGLint kWanted[] = {EGL_RENDERABLE_TYPE, EGL_OPENGL_ES3_BIT, EGL_SURFACE_TYPE, 0,
                                EGL_NONE};
  EGLConfig config = nullptr;
  EGLint count = 0;
  egl().eglChooseConfig(display, kWanted, &config, 1, &count);
  if (count == 0) return EGL_NO_CONTEXT;

  // Not every driver can report a reset.
  constexpr EGLint kWatched[] = {EGL_CONTEXT_CLIENT_VERSION, 3,
                                 EGL_CONTEXT_OPENGL_RESET_NOTIFICATION_STRATEGY_EXT,
                                 EGL_LOSE_CONTEXT_ON_RESET_EXT, EGL_NONE};
  constexpr EGLint kPlain[] = {EGL_CONTEXT_CLIENT_VERSION, 3, EGL_NONE};
  const EGLenum applications_api = egl().eglQueryAPI();
  egl().eglBindAPI(EGL_OPENGL_ES_API);
  EGLContext context = egl().eglCreateContext(display, config, EGL_NO_CONTEXT, kWatched);
  if (context == EGL_NO_CONTEXT) {
    context = egl().eglCreateContext(display, config, EGL_NO_CONTEXT, kPlain);
  }
  egl().eglBindAPI(applications_api);
  return context;
}

class EglContext final : public Context {
 public:
  EglContext(EGLDisplay display, int adapter)
      : ours_{.display = display, .context = create_context(display)}, adapter_(adapter) {
    if (ours_.context == EGL_NO_CONTEXT) {
      fail(ErrorKind::Device, "the EGL driver cannot make an OpenGL ES 3.0 context");
    }
  }
  ~EglContext() override { egl().eglDestroyContext(ours_.display, ours_.context); }

  bool enable(std::string_view extension) override {
    return lists(get_string(GL_EXTENSIONS), fmt::format("GL_{}", extension));
  }

  std::string renderer() override { return get_string(GL_RENDERER); }
  int adapter() const override { return adapter_; }

  bool read_pack_buffer(int64_t offset, std::span<std::byte> destination) override {
    const void* bytes =
        gl().MapBufferRange(GL_PIXEL_PACK_BUFFER, offset, std::ssize(destination), GL_MAP_READ_BIT);
    if (bytes == nullptr) return false;
    copy_bytes({static_cast<const std::byte*>(bytes), destination.size()}, destination.data());
    return gl().UnmapBuffer(GL_PIXEL_PACK_BUFFER) == GL_TRUE;
  }

 private:
  struct State {
    EGLDisplay display = EGL_NO_DISPLAY;
    EGLSurface draw = EGL_NO_SURFACE;
    EGLSurface read = EGL_NO_SURFACE;
    EGLContext context = EGL_NO_CONTEXT;

    bool make_current() const {
      return egl().eglMakeCurrent(display, draw, read, context) == EGL_TRUE;
    }
  };

  bool enter() override {
    theirs_ = {egl().eglGetCurrentDisplay(), egl().eglGetCurrentSurface(EGL_DRAW),
               egl().eglGetCurrentSurface(EGL_READ), egl().eglGetCurrentContext()};
    return ours_.make_current();
  }

  void leave() override {
    if (theirs_.context != EGL_NO_CONTEXT && theirs_.make_current()) return;
    State{.display = ours_.display}.make_current();
  }

  bool is_lost() override {
    if (!reports_resets_) reports_resets_ = enable("EXT_robustness");
    return *reports_resets_ && gl().GetGraphicsResetStatusEXT() != GL_NO_ERROR;
  }

  State ours_;
  State theirs_;
  int adapter_;
  std::optional<bool> reports_resets_;
};

std::vector<EGLDeviceEXT> egl_devices() {
  if (!has_extension(EGL_NO_DISPLAY, "EGL_EXT_platform_device")) return {};
  EGLint count = 0;
  egl().eglQueryDevicesEXT(0, nullptr, &count);
  std::vector<EGLDeviceEXT> devices(count);
  if (count > 0) egl().eglQueryDevicesEXT(count, devices.data(), &count);
  return devices;
}

bool is_software(EGLDeviceEXT device) {
  return lists(egl().eglQueryDeviceStringEXT(device, EGL_EXTENSIONS), "EGL_MESA_device_software");
}

// A display is never terminated, because the application may share it.
void add_adapter(AdapterList<EGLDisplay>& list, EGLenum platform, void* native) {
  EGLDisplay display = egl().eglGetPlatformDisplayEXT(platform, native, nullptr);
  if (display == EGL_NO_DISPLAY || egl().eglInitialize(display, nullptr, nullptr) == EGL_FALSE ||
      !has_extension(display, "EGL_KHR_surfaceless_context")) {
    return;
  }
  try {
    EglContext context(display, static_cast<int>(list.adapters.size()));
    list.infos.push_back(query_capabilities(context, /*full_limits=*/true).info);
    list.adapters.push_back(display);
  } catch (const Error& error) {
    list.unavailable_reason = error.what();  // Another adapter may still work.
  }
}

void find_adapters(AdapterList<EGLDisplay>& list) {
  list.unavailable_reason =
      "no EGL driver was found; install the GPU's driver, or libegl-mesa0 and libgl1-mesa-dri for "
      "a software one";
  for (EGLDeviceEXT device : egl_devices()) add_adapter(list, EGL_PLATFORM_DEVICE_EXT, device);
  // The surfaceless platform duplicates one of the devices, if Mesa lists any.
  if (list.infos.empty() && has_extension(EGL_NO_DISPLAY, "EGL_MESA_platform_surfaceless")) {
    add_adapter(list, EGL_PLATFORM_SURFACELESS_MESA, nullptr);
  }
  if (!list.infos.empty()) list.unavailable_reason.clear();
}

const AdapterList<EGLDisplay>& installed() {
  static const auto* const list = new AdapterList<EGLDisplay>(find_adapters);
  return *list;
}

}  // namespace

const Functions& gl() { return egl().common; }

std::vector<DeviceInfo> list_adapters() { return installed().infos; }

bool may_have_gpu() {
  try {
    const std::vector<EGLDeviceEXT> devices = egl_devices();
    return devices.empty() || !std::ranges::all_of(devices, is_software);
  } catch (const Error&) {
    return false;  // There is no EGL.
  }
}

const std::string& unavailable_reason() { return installed().unavailable_reason; }

std::unique_ptr<Context> make_context(const DeviceOptions& options) {
  const size_t index = installed().choose("GL", options);
  return std::make_unique<EglContext>(installed().adapters[index], static_cast<int>(index));
}

}  // namespace weft::device::gl

#endif
