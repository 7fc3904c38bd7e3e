# Optimising the tests' own code costs more time than it saves.
add_compile_options(${WEFT_BARELY_OPTIMISED})

# Helpers that the tests of several folders share.
file(GLOB support_sources CONFIGURE_DEPENDS support/*.cpp)
add_library(test_support STATIC ${support_sources})
weft_compile_by_folder(test_support)
target_include_directories(test_support PUBLIC . ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(test_support PUBLIC weft::weft fmt::fmt GTest::gmock)
target_compile_definitions(test_support PUBLIC WEFT_SOURCE_DIR="${PROJECT_SOURCE_DIR}"
  WEFT_WITH_EGL=$<BOOL:${WEFT_WITH_EGL}>)

add_library(test_main STATIC main.cpp)
target_link_libraries(test_main PRIVATE test_support)

# One executable for each folder that has *_test.cpp files: compiler/render gives
# test_compiler_render.
file(GLOB_RECURSE test_sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *_test.cpp)
list(TRANSFORM test_sources REPLACE "/[^/]*$" "" OUTPUT_VARIABLE test_folders)
list(REMOVE_DUPLICATES test_folders)
# These watch the process through /proc, or reach into all three devices' drivers.
if(NOT WEFT_WITH_EGL)
  list(REMOVE_ITEM test_folders model/leaks runtime/device runtime/faults)
endif()
foreach(folder ${test_folders})
  string(MAKE_C_IDENTIFIER ${folder} name)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  add_executable(test_${name} ${sources})
  weft_compile_by_folder(test_${name})
  target_link_libraries(test_${name} PRIVATE test_main test_support)
  # `./dev test-matrix` runs those, on a driver that has them.
  add_test(NAME ${name} COMMAND test_${name} --gtest_brief=1 --gtest_filter=-MatrixUnits.*)
  set_tests_properties(${name} PROPERTIES ENVIRONMENT WEFT_VERIFY=1)
endforeach()

# The longest start first, so that no core waits for them at the end.
set_tests_properties(tensor compiler_codegen PROPERTIES COST 1000)

# A run that would test nothing fails.
add_test(NAME misspelt_device COMMAND test_formats)
set_tests_properties(misspelt_device PROPERTIES ENVIRONMENT WEFT_TEST_DEVICES=gl,vulcan)
add_test(NAME misspelt_filter COMMAND test_formats --gtest_filter=Picturs.*)
set_tests_properties(misspelt_device misspelt_filter PROPERTIES WILL_FAIL TRUE)

add_dependencies(test_cli weft)
target_compile_definitions(test_cli PRIVATE WEFT_COMMAND="$<TARGET_FILE:weft>")
target_link_libraries(test_cli PRIVATE nlohmann_json::nlohmann_json)

add_subdirectory(fuzz)

# It reaches the drivers' tables of entry points.
if(TARGET test_runtime_faults)
  target_include_directories(test_runtime_faults SYSTEM PRIVATE ${WEFT_WGPU_INCLUDE_DIR})
  target_link_libraries(test_runtime_faults PRIVATE ${CMAKE_DL_LIBS})
endif()

foreach(name kernel_corpus operator_page corpus_shaders build_pipelines)
  add_executable(${name} programs/${name}.cpp)
  target_include_directories(${name} PRIVATE . ${PROJECT_SOURCE_DIR}/src)
  target_link_libraries(${name} PRIVATE weft::weft fmt::fmt)
endforeach()
set_target_properties(corpus_shaders build_pipelines PROPERTIES EXCLUDE_FROM_ALL ON)

if(WIN32 AND CMAKE_CROSSCOMPILING)
  add_library(bcryptprimitives MODULE programs/wine_random.cpp)
  set_target_properties(bcryptprimitives PROPERTIES PREFIX "")
endif()

add_test(NAME kernel_corpus COMMAND kernel_corpus ${CMAKE_CURRENT_BINARY_DIR}/corpus)
add_test(NAME operator_page COMMAND sh -c
  "\"$0\" | diff \"$1\" - || { echo 'Run ./dev operators'; exit 1; }"
  $<TARGET_FILE:operator_page> ${PROJECT_SOURCE_DIR}/docs/operators.md)

add_test(NAME install COMMAND ${CMAKE_COMMAND}
  -DSOURCE_DIR=${PROJECT_SOURCE_DIR} -DBUILD_DIR=${PROJECT_BINARY_DIR} -DGENERATOR=${CMAKE_GENERATOR}
  -DCOMPILER=${CMAKE_CXX_COMPILER} -DFLAGS=${CMAKE_CXX_FLAGS}
  -P ${CMAKE_CURRENT_SOURCE_DIR}/install/test.cmake)
