#include "runtime/device/vulkan/library.h"

#include <array>
#include <cstdio>
#include <cstdlib>

#include "base/os/shared_library.h"
#include "runtime/device/drivers.h"

namespace weft::device::vulkan {
namespace {

template <typename Function>
Function find_function(const Library& library, const char* name) {
  const auto function = reinterpret_cast<Function>(library.find(library.instance, name));
  if (function == nullptr) fail(ErrorKind::Device, "the Vulkan loader is too old for {}", name);
  return function;
}

VKAPI_ATTR VkBool32 VKAPI_CALL abort_on_message(VkDebugUtilsMessageSeverityFlagBitsEXT,
                                                VkDebugUtilsMessageTypeFlagsEXT,
                                                const VkDebugUtilsMessengerCallbackDataEXT* data,
                                                void*) {
  std::fprintf(stderr, "Vulkan validation: %s\n", data->pMessage);
  std::abort();
}

void make_instance(Library& library, VkInstanceCreateInfo info) {
  const VkApplicationInfo application{.sType = VK_STRUCTURE_TYPE_APPLICATION_INFO,
                                      .pEngineName = "Weft",
                                      .apiVersion = VK_API_VERSION_1_3};  // The most it may use.
  info.sType = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO;
  info.pApplicationInfo = &application;
  const auto make = find_function<PFN_vkCreateInstance>(library, "vkCreateInstance");
  const VkResult result = make(&info, nullptr, &library.instance);
  if (result == VK_ERROR_INCOMPATIBLE_DRIVER) fail(ErrorKind::Device, "{}", kNoDriver);
  if (result == VK_ERROR_LAYER_NOT_PRESENT) {
    fail(ErrorKind::Device, "WEFT_VULKAN_VALIDATE is set, but the validation layer is missing");
  }
  check(result, "Vulkan could not start");
}

void make_validating_instance(Library& library) {
  const std::array layers{"VK_LAYER_KHRONOS_validation"};
  const std::array extensions{VK_EXT_DEBUG_UTILS_EXTENSION_NAME,
                              VK_EXT_VALIDATION_FEATURES_EXTENSION_NAME};
  const auto enabled = VK_VALIDATION_FEATURE_ENABLE_SYNCHRONIZATION_VALIDATION_EXT;
  // So that spirv-val sees every module, and no file is left behind.
  const auto disabled = VK_VALIDATION_FEATURE_DISABLE_SHADER_VALIDATION_CACHE_EXT;
  const VkValidationFeaturesEXT features{.sType = VK_STRUCTURE_TYPE_VALIDATION_FEATURES_EXT,
                                         .enabledValidationFeatureCount = 1,
                                         .pEnabledValidationFeatures = &enabled,
                                         .disabledValidationFeatureCount = 1,
                                         .pDisabledValidationFeatures = &disabled};
  make_instance(library, {.pNext = &features,
                          .enabledLayerCount = layers.size(),
                          .ppEnabledLayerNames = layers.data(),
                          .enabledExtensionCount = extensions.size(),
                          .ppEnabledExtensionNames = extensions.data()});

  const VkDebugUtilsMessengerCreateInfoEXT listener{
      .sType = VK_STRUCTURE_TYPE_DEBUG_UTILS_MESSENGER_CREATE_INFO_EXT,
      .messageSeverity = VK_DEBUG_UTILS_MESSAGE_SEVERITY_WARNING_BIT_EXT |
                         VK_DEBUG_UTILS_MESSAGE_SEVERITY_ERROR_BIT_EXT,
      .messageType = VK_DEBUG_UTILS_MESSAGE_TYPE_VALIDATION_BIT_EXT |
                     VK_DEBUG_UTILS_MESSAGE_TYPE_PERFORMANCE_BIT_EXT,
      .pfnUserCallback = abort_on_message};
  const auto listen =
      find_function<PFN_vkCreateDebugUtilsMessengerEXT>(library, "vkCreateDebugUtilsMessengerEXT");
  VkDebugUtilsMessengerEXT messenger = VK_NULL_HANDLE;
  check(listen(library.instance, &listener, nullptr, &messenger), "cannot start validation");
}

// The loader and the instance are never released: at exit, the drivers may be gone already.
Library load() {
  const SharedLibrary loader("libvulkan.so.1");
  if (!loader.failure().empty())
    fail(ErrorKind::Device, "cannot load the Vulkan library: {}", loader.failure());
  Library library;
  library.find = loader.find<PFN_vkGetInstanceProcAddr>("vkGetInstanceProcAddr");
  if (library.find == nullptr) fail(ErrorKind::Device, "libvulkan.so.1 is not a Vulkan loader");

  silence_device_select_layer();
  const char* validate = std::getenv("WEFT_VULKAN_VALIDATE");
  library.is_validated = validate != nullptr && std::string_view(validate) == "1";
  library.is_validated ? make_validating_instance(library) : make_instance(library, {});
#define WEFT_FIND(name) library.name = find_function<PFN_vk##name>(library, "vk" #name);
  WEFT_VULKAN_FUNCTIONS(WEFT_FIND)
#undef WEFT_FIND
  return library;
}

}  // namespace

const Library& vk() {
  static Library library = load();  // Not const, so that tests can make its entries fail.
  return library;
}

Error to_error(VkResult result, std::string_view what) {
  const auto error = [&](ErrorKind kind, std::string_view why) {
    return Error(kind, fmt::format("{}: {}", what, why));
  };
  switch (result) {
    case VK_ERROR_OUT_OF_HOST_MEMORY: return error(ErrorKind::OutOfMemory, "out of host memory");
    case VK_ERROR_OUT_OF_DEVICE_MEMORY:
    case VK_ERROR_TOO_MANY_OBJECTS: return error(ErrorKind::OutOfMemory, "out of device memory");
    case VK_ERROR_DEVICE_LOST: return error(ErrorKind::Device, "the device was lost");
    case VK_ERROR_INITIALIZATION_FAILED: return error(ErrorKind::Device, "the driver gave up");
    default: return error(ErrorKind::Device, fmt::format("VkResult {}", static_cast<int>(result)));
  }
}

}  // namespace weft::device::vulkan
