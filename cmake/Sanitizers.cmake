set(WEFT_SANITIZE "" CACHE STRING "`address` (with undefined behaviour), `thread`, or nothing")

if(WEFT_SANITIZE STREQUAL "address")
  set(sanitizers -fsanitize=address,undefined -fno-sanitize-recover=all)
elseif(WEFT_SANITIZE STREQUAL "thread")
  set(sanitizers -fsanitize=thread)
elseif(WEFT_SANITIZE)
  message(FATAL_ERROR "WEFT_SANITIZE is `address` or `thread`, not `${WEFT_SANITIZE}`")
endif()

if(WEFT_SANITIZE)
  add_compile_options(${sanitizers} -fno-omit-frame-pointer)
  add_link_options(${sanitizers})
endif()

# One build of the library serves the tests and libFuzzer, which only Clang has.
if(WEFT_SANITIZE STREQUAL "address" AND CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
  set(WEFT_COVERAGE_OPTIONS -fsanitize=fuzzer-no-link)
endif()
