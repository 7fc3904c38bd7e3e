# Each NAME_fuzzer.cpp is the libFuzzer program fuzz_NAME. Other builds only note how to compile it,
# for the lints.
file(GLOB fuzzers CONFIGURE_DEPENDS *_fuzzer.cpp)

add_custom_target(fuzzers)
foreach(source ${fuzzers})
  string(REGEX REPLACE ".*/(.*)_fuzzer\\.cpp" "fuzz_\\1" name ${source})
  if(WEFT_COVERAGE_OPTIONS)
    add_executable(${name} ${source})
    target_link_options(${name} PRIVATE -fsanitize=fuzzer)
  else()
    add_library(${name} OBJECT EXCLUDE_FROM_ALL ${source})
  endif()
  target_link_libraries(${name} PRIVATE test_support)
  add_dependencies(fuzzers ${name})
endforeach()

target_sources(fuzz_onnx PRIVATE onnx_mutator.cpp)
