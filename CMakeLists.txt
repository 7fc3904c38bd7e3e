cmake_minimum_required(VERSION 3.22)
project(weft VERSION 0.1.0 LANGUAGES CXX)

option(WEFT_BUILD_TESTS "Build the tests and the developer tools" ${PROJECT_IS_TOP_LEVEL})
option(WEFT_BUILD_PYTHON "Define the target `python`, which builds the Python package" OFF)

include(cmake/BuildSettings.cmake)
if(EMSCRIPTEN)
  include(cmake/Web.cmake)
  return()
endif()
include(cmake/Sanitizers.cmake)
include(cmake/Dependencies.cmake)
include(cmake/Vulkan.cmake)
include(cmake/Wgpu.cmake)

file(GLOB_RECURSE library_sources CONFIGURE_DEPENDS src/*.cpp)
add_library(weft_library STATIC ${library_sources} ${WEFT_BUNDLED_SOURCES})
add_library(weft::weft ALIAS weft_library)
weft_compile_by_folder(weft_library)
set_target_properties(weft_library PROPERTIES OUTPUT_NAME weft EXPORT_NAME weft)
target_compile_features(weft_library PUBLIC cxx_std_20)
target_include_directories(weft_library
  PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
  PRIVATE src)
target_include_directories(weft_library SYSTEM PRIVATE ${WEFT_WGPU_INCLUDE_DIR})
target_compile_options(weft_library PRIVATE ${WEFT_COVERAGE_OPTIONS})
target_link_libraries(weft_library
  PRIVATE ${WEFT_SYSTEM_TARGETS} $<BUILD_INTERFACE:fmt::fmt> $<BUILD_INTERFACE:ZLIB::ZLIB>
    $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>)

add_subdirectory(cli)
include(cmake/Install.cmake)

if(WEFT_BUILD_PYTHON)
  add_subdirectory(python)
endif()

if(WEFT_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
