cmake_minimum_required(VERSION 3.22)
project(weft VERSION 0.1.0 LANGUAGES CXX)

option(WEFT_BUILD_TESTS "Build the tests and the developer tools" ${PROJECT_IS_TOP_LEVEL})
option(WEFT_BUILD_PYTHON "Define the target `python`, which builds the Python package" OFF)
string(COMPARE EQUAL "${CMAKE_SYSTEM_NAME}" Linux is_linux)
option(WEFT_WITH_EGL "Build the `gl` device" ${is_linux})

include(cmake/BuildSettings.cmake)
if(EMSCRIPTEN)
  include(cmake/Web.cmake)
  return()
endif()
include(cmake/Sanitizers.cmake)
include(cmake/Dependencies.cmake)
include(cmake/Vulkan.cmake)
include(cmake/Wgpu.cmake)

add_library(weft_settings INTERFACE)
target_compile_options(weft_settings INTERFACE ${WEFT_COVERAGE_OPTIONS})
target_link_libraries(weft_settings INTERFACE fmt::fmt ZLIB::ZLIB nlohmann_json::nlohmann_json)
add_subdirectory(src)

add_library(weft_library STATIC ${WEFT_BUNDLED_SOURCES})
weft_link_layers(weft_library base graph gradient reference compiler kernels spirv runtime vulkan webgpu gl
  engine native_engine formats model onnx llm native_llm tensor tools)
add_library(weft::weft ALIAS weft_library)
set_target_properties(weft_library PROPERTIES OUTPUT_NAME weft EXPORT_NAME weft)
target_compile_features(weft_library PUBLIC cxx_std_20)
target_include_directories(weft_library PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_link_libraries(weft_library PRIVATE ${WEFT_SYSTEM_TARGETS} $<BUILD_INTERFACE:weft_settings>)

add_subdirectory(cli)
include(cmake/Install.cmake)

if(WEFT_BUILD_PYTHON)
  add_subdirectory(python)
endif()

if(WEFT_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(bench)
endif()
