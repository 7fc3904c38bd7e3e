// Which platform this build is for.
#pragma once

namespace weft {

/// Code that runs only if this is false stays out of the WebAssembly module.
#ifdef __EMSCRIPTEN__
constexpr bool kIsBrowser = true;
#else
constexpr bool kIsBrowser = false;
#endif

}  // namespace weft
