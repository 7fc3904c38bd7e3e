# Finds Khronos's Vulkan and SPIR-V headers. Weft loads the Vulkan library at run time and never
# links to it. In order: .deps/vulkan, an installed copy that knows cooperative matrices, the pinned
# conda-forge packages if micromamba is there, any installed copy.

set(WEFT_VULKAN_PACKAGES libvulkan-headers=1.4.341 spirv-headers=1.4.350)
set(vulkan_folder ${PROJECT_SOURCE_DIR}/.deps/vulkan)

function(weft_download_vulkan_headers folder)
  find_program(micromamba micromamba NO_CACHE)
  if(NOT micromamba)
    return()
  endif()
  message(STATUS "Downloading the Vulkan and SPIR-V headers")
  set(download ${PROJECT_BINARY_DIR}/vulkan-packages)
  file(REMOVE_RECURSE ${download})
  execute_process(
    COMMAND ${micromamba} create --quiet --yes --no-deps --always-copy --prefix ${download}
            --override-channels --channel conda-forge ${WEFT_VULKAN_PACKAGES}
    RESULT_VARIABLE failed)
  if(NOT failed)
    file(REMOVE_RECURSE ${folder})
    file(COPY ${download}/include/ DESTINATION ${folder})
    file(WRITE ${folder}/packages.txt "${WEFT_VULKAN_PACKAGES}")
  endif()
  file(REMOVE_RECURSE ${download})
endfunction()

# Sets `vulkan_headers` and `spirv_headers`, and `recent` if both know cooperative matrices.
function(weft_find_vulkan_headers)
  find_path(vulkan vulkan/vulkan_core.h ${ARGN} NO_CACHE)
  find_path(spirv spirv/unified1/spirv.hpp ${ARGN} NO_CACHE)
  set(vulkan_headers ${vulkan} PARENT_SCOPE)
  set(spirv_headers ${spirv} PARENT_SCOPE)
  set(recent FALSE PARENT_SCOPE)
  if(vulkan AND spirv)
    file(STRINGS ${vulkan}/vulkan/vulkan_core.h extension REGEX "define VK_KHR_cooperative_matrix ")
    file(STRINGS ${spirv}/spirv/unified1/spirv.hpp type REGEX "OpTypeCooperativeMatrixKHR =")
    if(extension AND type)
      set(recent TRUE PARENT_SCOPE)
    endif()
  endif()
endfunction()

if(EXISTS ${vulkan_folder}/packages.txt)
  file(READ ${vulkan_folder}/packages.txt unpacked_packages)
  if(NOT unpacked_packages STREQUAL WEFT_VULKAN_PACKAGES)
    weft_download_vulkan_headers(${vulkan_folder})
  endif()
endif()
weft_find_vulkan_headers(HINTS ${vulkan_folder} $ENV{VULKAN_SDK}/include)
if(NOT recent)
  weft_download_vulkan_headers(${vulkan_folder})
  weft_find_vulkan_headers(HINTS ${vulkan_folder} $ENV{VULKAN_SDK}/include)
endif()
if(NOT vulkan_headers OR NOT spirv_headers)
  message(FATAL_ERROR "The Vulkan or SPIR-V headers are missing. Install libvulkan-dev and "
                      "spirv-headers, or the Vulkan SDK, or micromamba.")
endif()
if(NOT recent)
  message(WARNING "The Vulkan and SPIR-V headers predate VK_KHR_cooperative_matrix, so this build "
                  "will not use matrix units. For recent ones, install micromamba or the Vulkan "
                  "SDK and configure again.")
endif()

# For the whole library, as a unity build leaves out files with options of their own.
set(khronos_folders ${vulkan_headers} ${spirv_headers})
list(REMOVE_DUPLICATES khronos_folders)
list(REMOVE_ITEM khronos_folders ${CMAKE_CXX_IMPLICIT_INCLUDE_DIRECTORIES})
list(TRANSFORM khronos_folders PREPEND -isystem)
set(WEFT_VULKAN_OPTIONS ${khronos_folders} -DWEFT_COOPERATIVE_MATRIX=$<BOOL:${recent}>)
