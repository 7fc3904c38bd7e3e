# The execution provider for ONNX Runtime: a plugin that needs its headers, and links nothing of it.
include(CMakeDependentOption)
cmake_dependent_option(WEFT_BUILD_PROVIDER "Build the execution provider for ONNX Runtime" ON
  "is_linux;NOT CMAKE_CROSSCOMPILING" OFF)
if(NOT WEFT_BUILD_PROVIDER)
  return()
endif()
include(${PROJECT_SOURCE_DIR}/cmake/OnnxRuntime.cmake)
if(NOT EXISTS "${WEFT_ONNXRUNTIME_INCLUDE_DIR}")
  message(WARNING "The execution provider is left out, as the headers of ONNX Runtime 1.24 or later "
    "were not found. Set WEFT_ONNXRUNTIME_INCLUDE_DIR to their folder, or WEFT_BUILD_PROVIDER to OFF.")
  return()
endif()

file(GLOB provider_sources CONFIGURE_DEPENDS *.cpp)
add_library(weft_provider MODULE ${provider_sources})
weft_compile_by_folder(weft_provider)
target_include_directories(weft_provider PRIVATE ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/src)
target_include_directories(weft_provider SYSTEM PRIVATE ${WEFT_ONNXRUNTIME_INCLUDE_DIR})
target_link_libraries(weft_provider PRIVATE weft::weft fmt::fmt)
target_compile_definitions(weft_provider PRIVATE WEFT_VERSION="${PROJECT_VERSION}")
weft_export_only(weft_provider CreateEpFactories ReleaseEpFactory)
# Drivers and their threads outlive a registration, so the library is never unloaded.
target_link_options(weft_provider PRIVATE LINKER:-z,nodelete)
set_target_properties(weft_provider PROPERTIES
  OUTPUT_NAME onnxruntime_providers_weft LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
install(TARGETS weft_provider LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR})

# This tells clang-tidy how the example is compiled. Its test builds it as a user would.
add_library(weft_provider_example OBJECT EXCLUDE_FROM_ALL ../examples/onnxruntime/classify.cpp)
target_include_directories(weft_provider_example SYSTEM PRIVATE ${WEFT_ONNXRUNTIME_INCLUDE_DIR})
target_compile_options(weft_provider_example PRIVATE ${WEFT_UNOPTIMISED})
