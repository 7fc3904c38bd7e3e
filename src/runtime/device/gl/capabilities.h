// Queries a GL context's limits and extensions, and derives the compiler's Target from them.
#pragma once

#include "runtime/device/gl/context.h"

namespace weft::device::gl {

constexpr int kMaxPlanes = 8;
constexpr int kMaxTextureUnits = 32;

struct Capabilities {
  DeviceInfo info;
  Target target;
  int max_side = 0;  // Of a texture that can be drawn to. A power of two.
  bool has_timer = false;
  bool has_clock = false;  // Whether the timer gives timestamps. In most browsers it does not.
};

/// Without `full_limits`, only what OpenGL ES 3.0 guarantees.
Capabilities query_capabilities(Context& context, bool full_limits);

}  // namespace weft::device::gl
