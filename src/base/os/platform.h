// Which platform this build is for.
#pragma once

namespace weft {

/// Code that runs only if this is false stays out of the WebAssembly module.
#ifdef __EMSCRIPTEN__
constexpr bool kIsBrowser = true;
/// The browser has two modules, which differ only in this constant. The core one leaves out WebGL2
/// and the rarer ops. Link-time optimisation drops the code that is then unreachable.
// NOLINTNEXTLINE(bugprone-dynamic-static-initializers): each definition is a literal.
extern const bool kIsCoreModule;
#else
constexpr bool kIsBrowser = false;
constexpr bool kIsCoreModule = false;
#endif

}  // namespace weft
