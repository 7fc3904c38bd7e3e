# op_suite.wasm: the op suite of tests/tensor, on the package's library and devices. Unlike the package
# it waits for results, by means of JSPI.

find_path(WEFT_GTEST_SOURCES googlemock/src/gmock-all.cc PATHS /usr/src/googletest
  NO_CMAKE_FIND_ROOT_PATH)
if(NOT WEFT_GTEST_SOURCES)
  weft_fetch(googletest google/googletest release-1.12.1)
  set(WEFT_GTEST_SOURCES ${googletest_SOURCE_DIR})
endif()

# Linked after the library, it overrides that one's -flto.
add_library(without_lto INTERFACE)
target_compile_options(without_lto INTERFACE -fno-lto)

file(GLOB oracle_sources CONFIGURE_DEPENDS
  src/engine/native/cpu_engine.cpp src/graph/reference/*.cpp src/tensor/*.cpp)
add_library(oracle OBJECT EXCLUDE_FROM_ALL ${oracle_sources})
weft_compile_by_folder(oracle)
target_compile_options(oracle PRIVATE -O1)
target_link_libraries(oracle PRIVATE weft_library without_lto)

file(GLOB suite_sources CONFIGURE_DEPENDS
  tests/tensor/op_suite.cpp tests/tensor/ops_*_test.cpp tests/support/arrays.cpp
  tests/support/errors.cpp web/test/op-suite/*.cpp
  web/wasm/format.cpp web/wasm/json.cpp web/wasm/reports.cpp
  web/wasm/variants/full.cpp web/wasm/webgpu_device.cpp)
set(waiting ${PROJECT_SOURCE_DIR}/web/test/op-suite/imports.js)
add_executable(op_suite EXCLUDE_FROM_ALL ${suite_sources})
weft_compile_by_folder(op_suite)
set_target_properties(op_suite PROPERTIES SUFFIX .mjs LINK_DEPENDS "${imports};${waiting}")
target_include_directories(op_suite PRIVATE ${PROJECT_SOURCE_DIR} tests)
foreach(part test mock)
  set(folder ${WEFT_GTEST_SOURCES}/google${part})
  target_sources(op_suite PRIVATE ${folder}/src/g${part}-all.cc)
  target_include_directories(op_suite SYSTEM PRIVATE ${folder} ${folder}/include)
endforeach()
# Optimising the tests' own code, or the whole module, costs more time than it saves.
target_compile_options(op_suite PRIVATE -O0)
target_link_libraries(op_suite PRIVATE oracle weft_library without_lto)
target_link_options(op_suite PRIVATE ${module_options} ${webgl_options} -O1 -Wl,--lto-O0 --js-library=${waiting}
  -sJSPI -sJSPI_EXPORTS=weft_run_tests -Wno-experimental)
