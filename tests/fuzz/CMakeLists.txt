# Each NAME_fuzzer.cpp is the libFuzzer program fuzz_NAME. Other builds only note how to compile it,
# for the lints.
file(GLOB fuzzers CONFIGURE_DEPENDS *_fuzzer.cpp)
file(GLOB shared_sources CONFIGURE_DEPENDS *.cpp)
list(FILTER shared_sources EXCLUDE REGEX "_fuzzer\\.cpp$")

add_custom_target(fuzzers)
foreach(source ${fuzzers})
  string(REGEX REPLACE ".*/(.*)_fuzzer\\.cpp" "fuzz_\\1" name ${source})
  if(WEFT_COVERAGE_OPTIONS)
    add_executable(${name} ${source} ${shared_sources})
    target_link_options(${name} PRIVATE -fsanitize=fuzzer)
  else()
    add_library(${name} OBJECT EXCLUDE_FROM_ALL ${source} ${shared_sources})
  endif()
  target_link_libraries(${name} PRIVATE test_support)
  add_dependencies(fuzzers ${name})
endforeach()
