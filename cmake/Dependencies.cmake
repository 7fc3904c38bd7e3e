# Each dependency is taken from the system if it is there, and otherwise from a pinned release.
# wgpu-native is in Wgpu.cmake.
include(${CMAKE_CURRENT_LIST_DIR}/Fetch.cmake)

function(weft_add_headers target folder)
  add_library(${target} INTERFACE IMPORTED)
  target_include_directories(${target} INTERFACE ${folder})
endfunction()

# Compiled into the library, so that an installed Weft does not depend on what was fetched.
set(WEFT_BUNDLED_SOURCES)
# What an installed Weft does depend on.
set(WEFT_SYSTEM_PACKAGES Threads)
set(WEFT_SYSTEM_TARGETS Threads::Threads ${CMAKE_DL_LIBS})

find_package(Threads REQUIRED)

find_package(fmt 8 QUIET)
if(fmt_FOUND)
  list(APPEND WEFT_SYSTEM_PACKAGES fmt)
  list(APPEND WEFT_SYSTEM_TARGETS fmt::fmt)
  get_target_property(fmt_type fmt::fmt TYPE)
  if(fmt_type STREQUAL SHARED_LIBRARY AND fmt_VERSION MATCHES "^9\\.1")
    list(APPEND WEFT_BUNDLED_SOURCES ${CMAKE_CURRENT_LIST_DIR}/static_fmt.cpp)
  endif()
else()
  weft_fetch(fmt fmtlib/fmt 9.1.0)
  weft_add_headers(fmt::fmt ${fmt_SOURCE_DIR}/include)
  list(APPEND WEFT_BUNDLED_SOURCES ${CMAKE_CURRENT_LIST_DIR}/static_fmt.cpp)
endif()

find_package(ZLIB 1.2.9 QUIET)
if(ZLIB_FOUND)
  list(APPEND WEFT_SYSTEM_PACKAGES ZLIB)
  list(APPEND WEFT_SYSTEM_TARGETS ZLIB::ZLIB)
else()
  enable_language(C)
  weft_fetch(zlib madler/zlib v1.3.1)
  weft_add_headers(ZLIB::ZLIB ${zlib_SOURCE_DIR})
  foreach(name adler32 crc32 inffast inflate inftrees zutil)
    list(APPEND WEFT_BUNDLED_SOURCES ${zlib_SOURCE_DIR}/${name}.c)
  endforeach()
endif()

# protozero and stb are header-only, and ship no CMake package.
find_path(PROTOZERO_INCLUDE_DIR protozero/pbf_reader.hpp)
if(NOT PROTOZERO_INCLUDE_DIR)
  weft_fetch(protozero mapbox/protozero v1.7.1)
  set(PROTOZERO_INCLUDE_DIR ${protozero_SOURCE_DIR}/include)
endif()
include_directories(SYSTEM ${PROTOZERO_INCLUDE_DIR})

find_path(STB_INCLUDE_DIR stb_image.h PATH_SUFFIXES stb)
if(NOT STB_INCLUDE_DIR)
  weft_fetch(stb nothings/stb 5736b15f7ea0ffb08dd38af21067c314d6a3aae9) # stb makes no releases.
  set(STB_INCLUDE_DIR ${stb_SOURCE_DIR})
endif()

# Only the headers: the GL device loads EGL at run time.
if(WEFT_WITH_EGL)
  find_path(EGL_INCLUDE_DIR EGL/egl.h)
  find_path(GLES_INCLUDE_DIR GLES3/gl3.h)
  if(NOT EGL_INCLUDE_DIR OR NOT GLES_INCLUDE_DIR)
    message(FATAL_ERROR "The EGL and GLES 3 headers are missing; install libegl-dev and "
                        "libgles-dev, or configure with -DWEFT_WITH_EGL=OFF")
  endif()
  include_directories(SYSTEM ${EGL_INCLUDE_DIR} ${GLES_INCLUDE_DIR})
endif()

find_package(CLI11 2.1 QUIET)
if(NOT CLI11_FOUND)
  weft_fetch(cli11 CLIUtils/CLI11 v2.1.2)
  weft_add_headers(CLI11::CLI11 ${cli11_SOURCE_DIR}/include)
endif()

find_package(nlohmann_json 3.10 QUIET)
if(NOT nlohmann_json_FOUND)
  weft_fetch(json nlohmann/json v3.11.2)
  weft_add_headers(nlohmann_json::nlohmann_json ${json_SOURCE_DIR}/include)
endif()

if(WEFT_BUILD_TESTS)
  find_package(GTest QUIET)
  if(NOT TARGET GTest::gmock)
    weft_fetch(googletest google/googletest release-1.12.1)
    add_subdirectory(${googletest_SOURCE_DIR} ${googletest_BINARY_DIR} EXCLUDE_FROM_ALL)
  endif()
endif()
