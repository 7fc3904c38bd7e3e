// libc++'s locks report misuse as a std::system_error, which would bring printf and every errno's
// message into the download. The link sends those calls here; see cmake/Web.cmake.
#include "base/error.h"

// NOLINTNEXTLINE(readability-identifier-naming): the linker derives the name.
extern "C" [[noreturn]] void __wrap__ZNSt3__220__throw_system_errorEiPKc(int /*code*/,
                                                                         const char* what) {
  weft::internal_error(what);
}
