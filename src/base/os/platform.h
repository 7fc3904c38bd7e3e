// Which platform this build is for, and the few compiler extensions that Weft uses.
#pragma once

#include <cstdint>

namespace weft {

enum class System : uint8_t { Linux, Android, MacOs, Windows, Browser };

#if defined(__EMSCRIPTEN__)
constexpr System kSystem = System::Browser;
#elif defined(_WIN32)
constexpr System kSystem = System::Windows;
#elif defined(__APPLE__)
constexpr System kSystem = System::MacOs;
#elif defined(__ANDROID__)
constexpr System kSystem = System::Android;
#else
constexpr System kSystem = System::Linux;
#endif

/// Code that runs only if this is false stays out of the WebAssembly module.
constexpr bool kIsBrowser = kSystem == System::Browser;

#ifdef __EMSCRIPTEN__
/// The browser has three modules, which share their code and differ in these constants. The core
/// one leaves out WebGL2 and the rarer ops. Link-time optimisation drops what is then unreachable.
// NOLINTBEGIN(bugprone-dynamic-static-initializers): each definition is a literal.
extern const bool kIsCoreModule;
extern const bool kHasLanguageModels;
// NOLINTEND(bugprone-dynamic-static-initializers)
#else
constexpr bool kIsCoreModule = false;
constexpr bool kHasLanguageModels = true;
#endif

/// What the system calls an open file by.
#ifdef _WIN32
using NativeFile = void*;
#else
using NativeFile = int;
#endif

#define WEFT_ALWAYS_INLINE [[gnu::always_inline]] inline

/// These two store the wrapped result, and return whether it overflowed.
inline bool add_overflows(int64_t a, int64_t b, int64_t& sum) {
  return __builtin_add_overflow(a, b, &sum);
}
inline bool multiply_overflows(int64_t a, int64_t b, int64_t& product) {
  return __builtin_mul_overflow(a, b, &product);
}

}  // namespace weft
