# Finds Khronos's Vulkan and SPIR-V headers. Weft loads the Vulkan library at run time and never
# links to it.
find_path(VULKAN_INCLUDE_DIR vulkan/vulkan_core.h HINTS $ENV{VULKAN_SDK}/include)
find_path(SPIRV_INCLUDE_DIR spirv/unified1/spirv.hpp HINTS $ENV{VULKAN_SDK}/include)
if(NOT VULKAN_INCLUDE_DIR OR NOT SPIRV_INCLUDE_DIR)
  message(FATAL_ERROR "The Vulkan or SPIR-V headers are missing; install libvulkan-dev and "
                      "spirv-headers, or the Vulkan SDK")
endif()
include_directories(SYSTEM ${VULKAN_INCLUDE_DIR} ${SPIRV_INCLUDE_DIR})
