# The build for Emscripten: three modules with their loaders, which web/build.js packs.
include(${CMAKE_CURRENT_LIST_DIR}/Fetch.cmake)

set(CMAKE_POSITION_INDEPENDENT_CODE OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_FLAGS_RELEASE "-Oz -DNDEBUG")

# The host's include folder also has the host's C library, so only a link to the library is shown.
set(borrowed_headers ${PROJECT_BINARY_DIR}/include)
file(MAKE_DIRECTORY ${borrowed_headers})
function(weft_borrow_headers name header repository revision)
  find_path(folder ${name}/${header} PATHS /usr/include /usr/local/include
    NO_CMAKE_FIND_ROOT_PATH NO_CACHE)
  if(NOT folder)
    weft_fetch(${name} ${repository} ${revision})
    set(folder ${${name}_SOURCE_DIR}/include)
  endif()
  file(CREATE_LINK ${folder}/${name} ${borrowed_headers}/${name} SYMBOLIC)
endfunction()
weft_borrow_headers(fmt core.h fmtlib/fmt 9.1.0)
weft_borrow_headers(protozero pbf_reader.hpp mapbox/protozero v1.7.1)
weft_borrow_headers(nlohmann json.hpp nlohmann/json v3.11.2)

add_library(weft_settings INTERFACE)
target_include_directories(weft_settings SYSTEM INTERFACE ${borrowed_headers})
target_compile_options(weft_settings INTERFACE -fwasm-exceptions -ffile-prefix-map=${PROJECT_SOURCE_DIR}/=)
# An instance has one thread and never exits. The link is not given -flto, which would only add a
# rebuild of Emscripten's own libraries.
target_compile_options(weft_settings INTERFACE -flto -fno-rtti
  -fno-threadsafe-statics -fno-c++-static-destructors)
target_link_options(weft_settings INTERFACE -fwasm-exceptions -Wno-version-check)
# web/wasm/format.cpp stands in for fmt's library. The native build checks the format strings.
target_compile_definitions(weft_settings INTERFACE FMT_CONSTEVAL= FMT_USE_INT128=0)
# With this, libc++'s std::function needs no table of virtual functions for each lambda.
target_compile_definitions(weft_settings INTERFACE _LIBCPP_ABI_OPTIMIZED_FUNCTION)

add_subdirectory(src)

add_library(weft_library STATIC)
# Kernel templates and renderers throw only on an internal error, and their callers own all but a few
# temporaries, so the code that would destroy those is left out. They are linked last, so that the
# inline functions that they share with other layers keep it.
target_compile_options(weft_kernels PRIVATE -fignore-exceptions)
weft_link_layers(weft_library base graph compiler runtime gl engine model onnx kernels)
target_include_directories(weft_library PUBLIC include src)
target_link_libraries(weft_library PUBLIC weft_settings)

function(weft_add_exports name folder)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  add_library(${name} OBJECT ${sources} ${ARGN})
  weft_compile_by_folder(${name})
  target_include_directories(${name} PUBLIC ${PROJECT_SOURCE_DIR})
  target_link_libraries(${name} PUBLIC weft_library)
endfunction()
weft_add_exports(weft_shared_exports web/wasm)
weft_add_exports(weft_onnx_exports web/wasm/onnx)
weft_add_exports(weft_llm_exports web/wasm/llm src/formats/gguf.cpp)

set(imports ${PROJECT_SOURCE_DIR}/web/wasm/imports.js)
set(module_options --no-entry --js-library=${imports}
  -sENVIRONMENT=web,worker -sDYNAMIC_EXECUTION=0
  -sALLOW_MEMORY_GROWTH -sMAXIMUM_MEMORY=4GB
  # With the stack first, an overflow traps rather than overwriting data.
  -sSTACK_SIZE=4MB -Wl,--stack-first
  -sINCOMING_MODULE_JS_API=instantiateWasm -sEXPORTED_FUNCTIONS=_malloc,_free)
set(webgl_options -sMIN_WEBGL_VERSION=2 -sMAX_WEBGL_VERSION=2 -sEXPORTED_RUNTIME_METHODS=GL,HEAPU8)

function(weft_add_module name variant exports)
  add_executable(${name} web/wasm/variants/${variant}.cpp)
  set_target_properties(${name} PROPERTIES SUFFIX .mjs LINK_DEPENDS ${imports})
  target_link_libraries(${name} PRIVATE ${exports} weft_shared_exports)
  target_link_options(${name} PRIVATE ${module_options} ${ARGN} -sFILESYSTEM=0 -sTEXTDECODER=2
    -Wl,--wrap=_ZNSt3__220__throw_system_errorEiPKc
    # Functions that stay apart from their one caller compress better.
    --emit-symbol-map -Wl,-mllvm,-inline-threshold=-15000,-mllvm,-enable-merge-functions
    -sBINARYEN_EXTRA_PASSES=--one-caller-inline-max-function-size=0,--reorder-functions-by-name)
endfunction()
weft_add_module(weft full weft_onnx_exports ${webgl_options})
weft_add_module(weft-core core weft_onnx_exports -sEXPORTED_RUNTIME_METHODS=HEAPU8)
weft_add_module(weft-llm llm weft_llm_exports -sEXPORTED_RUNTIME_METHODS=HEAPU8)
weft_link_layers(weft-llm llm)

include(${CMAKE_CURRENT_LIST_DIR}/WebOpSuite.cmake)
