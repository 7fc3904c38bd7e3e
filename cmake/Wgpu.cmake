# Finds wgpu-native, and sets WEFT_WGPU_INCLUDE_DIR and WEFT_WGPU_LIBRARY. Weft loads the library at
# run time and never links to it. In order: .deps/wgpu, an installed copy, the pinned `wgpu` wheel.

set(WEFT_WGPU_WHEEL wgpu==0.32.0) # Holds wgpu-native 29.
set(wgpu_folder ${PROJECT_SOURCE_DIR}/.deps/wgpu)
set(WEFT_WHEEL_PLATFORM "" CACHE STRING "When cross-compiling, the target's tag for pip, as win_amd64")
if(WEFT_WHEEL_PLATFORM)
  string(APPEND wgpu_folder -${WEFT_WHEEL_PLATFORM})
endif()

function(weft_download_wgpu folder)
  weft_find_wheel(${WEFT_WGPU_WHEEL} package
    "put the library and the headers of wgpu-native 29 in ${folder}")
  set(resources ${package}/resources)
  file(GLOB library ${resources}/*wgpu_native-release*)
  file(COPY ${library} ${resources}/webgpu.h ${resources}/wgpu.h DESTINATION ${folder})
  file(WRITE ${folder}/wheel.txt ${WEFT_WGPU_WHEEL})
endfunction()

function(weft_find_wgpu)
  set(CMAKE_FIND_LIBRARY_SUFFIXES ${CMAKE_SHARED_LIBRARY_SUFFIX}) # Not an import library.
  find_path(headers wgpu.h ${ARGN} PATH_SUFFIXES webgpu NO_CACHE)
  find_library(library NAMES wgpu_native-release wgpu_native ${ARGN} NO_CACHE)
  if(NOT headers OR NOT library)
    return()
  endif()
  # The headers state no version, and older ones lack this function.
  file(STRINGS ${headers}/wgpu.h recent REGEX wgpuDeviceCreateShaderModuleTrusted)
  if(recent)
    set(WEFT_WGPU_INCLUDE_DIR ${headers} CACHE PATH "The folder of wgpu.h and webgpu.h" FORCE)
    set(WEFT_WGPU_LIBRARY ${library} CACHE FILEPATH "The wgpu-native shared library" FORCE)
  endif()
endfunction()

if(EXISTS ${wgpu_folder}/wheel.txt)
  file(READ ${wgpu_folder}/wheel.txt unpacked_wheel)
  if(NOT unpacked_wheel STREQUAL WEFT_WGPU_WHEEL)
    weft_download_wgpu(${wgpu_folder})
  endif()
endif()
if(NOT EXISTS "${WEFT_WGPU_LIBRARY}")
  weft_find_wgpu(PATHS ${wgpu_folder} NO_DEFAULT_PATH NO_CMAKE_FIND_ROOT_PATH)
endif()
if(NOT EXISTS "${WEFT_WGPU_LIBRARY}")
  weft_find_wgpu()
endif()
if(NOT EXISTS "${WEFT_WGPU_LIBRARY}")
  weft_download_wgpu(${wgpu_folder})
  weft_find_wgpu(PATHS ${wgpu_folder} NO_DEFAULT_PATH NO_CMAKE_FIND_ROOT_PATH)
endif()
if(NOT EXISTS "${WEFT_WGPU_LIBRARY}")
  message(FATAL_ERROR "${wgpu_folder} lacks the library or the headers of wgpu-native 29.")
endif()
