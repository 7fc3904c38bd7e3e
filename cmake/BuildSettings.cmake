set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Release, Debug or Dev" FORCE)
endif()

# Weft builds with GCC and Clang, and this file has all their flags.
# `Dev` builds quickly and checks the standard library's preconditions.
set(CMAKE_CXX_FLAGS_DEV "-Og -g1 -D_GLIBCXX_ASSERTIONS")
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")

add_compile_options(-Wall -Wextra -Wno-missing-field-initializers)
# On Arm, compilers would fuse products with sums, and so fold other constants than on x86.
add_compile_options(-ffp-contract=off)
# Clang warns of what libstdc++ 12 uses within its own stable sorts.
if(CMAKE_CXX_COMPILER_ID STREQUAL "Clang" AND NOT EMSCRIPTEN)
  add_compile_options(-Wno-deprecated-declarations)
endif()

# For code that takes longer to optimise than to run.
set(WEFT_UNOPTIMISED -O0)
set(WEFT_BARELY_OPTIMISED $<$<CONFIG:Release>:-Og>)

if(MINGW)
  # A unit may have more sections than plain COFF holds, and Windows has none of GCC's libraries.
  add_compile_options(-Wa,-mbig-obj)
  add_link_options(-static)
endif()

# The process may hold other versions of fmt or stb, so a plugin exports only its entry points.
function(weft_export_only target)
  if(APPLE)
    list(TRANSFORM ARGN PREPEND LINKER:-exported_symbol,_ OUTPUT_VARIABLE exports)
    target_link_options(${target} PRIVATE ${exports} LINKER:-dead_strip_dylibs)
  elseif(NOT WIN32) # A DLL exports only what is marked.
    file(CONFIGURE OUTPUT exports.map CONTENT "{ global: ${ARGN}; local: *; };\n")
    target_link_options(${target} PRIVATE
      LINKER:--version-script=${CMAKE_CURRENT_BINARY_DIR}/exports.map LINKER:--as-needed)
  endif()
endfunction()

find_program(WEFT_CCACHE ccache)
if(WEFT_CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  set(CMAKE_CXX_COMPILER_LAUNCHER ${WEFT_CCACHE})
endif()

# Most of a file's compile time goes to the standard headers, so a folder is compiled as one unit.
string(COMPARE EQUAL "${CMAKE_BUILD_TYPE}" Release is_release)
option(WEFT_UNITY_BUILD "Compile each folder as one unit" ${is_release})

function(weft_compile_by_folder target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ${WEFT_UNITY_BUILD} UNITY_BUILD_MODE GROUP)
  get_target_property(sources ${target} SOURCES)
  foreach(source ${sources})
    cmake_path(RELATIVE_PATH source BASE_DIRECTORY ${PROJECT_SOURCE_DIR} OUTPUT_VARIABLE relative)
    if(relative MATCHES "^((src|tests|cli|provider|python|web)(/.+)?)/[^/]+$")
      string(MAKE_C_IDENTIFIER ${CMAKE_MATCH_1} folder)
      set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${folder})
    endif()
  endforeach()
endfunction()

# Puts the code of these layers (see src/CMakeLists.txt) into `target`.
function(weft_link_layers target)
  foreach(layer ${ARGN})
    target_sources(${target} PRIVATE $<TARGET_OBJECTS:weft_${layer}>)
  endforeach()
endfunction()
