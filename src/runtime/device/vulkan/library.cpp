#include "runtime/device/vulkan/library.h"

#include <array>
#include <cstdio>
#include <cstdlib>

#include "base/os/platform.h"
#include "base/os/process.h"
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

void make_instance(Library& library, VkInstanceCreateInfo info,
                   std::vector<const char*> extensions) {
  // The loader hides layered drivers, such as MoltenVK, from an application that does not ask.
  const auto list = find_function<PFN_vkEnumerateInstanceExtensionProperties>(
      library, "vkEnumerateInstanceExtensionProperties");
  for (const auto& extension : enumerate<VkExtensionProperties>(list, nullptr)) {
    if (std::string_view(extension.extensionName) != VK_KHR_PORTABILITY_ENUMERATION_EXTENSION_NAME)
      continue;
    extensions.push_back(VK_KHR_PORTABILITY_ENUMERATION_EXTENSION_NAME);
    info.flags |= VK_INSTANCE_CREATE_ENUMERATE_PORTABILITY_BIT_KHR;
  }
  info.enabledExtensionCount = static_cast<uint32_t>(extensions.size());
  info.ppEnabledExtensionNames = extensions.data();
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
  const auto enabled = VK_VALIDATION_FEATURE_ENABLE_SYNCHRONIZATION_VALIDATION_EXT;
  // So that spirv-val sees every module, and no file is left behind.
  const auto disabled = VK_VALIDATION_FEATURE_DISABLE_SHADER_VALIDATION_CACHE_EXT;
  const VkValidationFeaturesEXT features{.sType = VK_STRUCTURE_TYPE_VALIDATION_FEATURES_EXT,
                                         .enabledValidationFeatureCount = 1,
                                         .pEnabledValidationFeatures = &enabled,
                                         .disabledValidationFeatureCount = 1,
                                         .pDisabledValidationFeatures = &disabled};
  make_instance(library,
                {.pNext = &features,
                 .enabledLayerCount = layers.size(),
                 .ppEnabledLayerNames = layers.data()},
                {VK_EXT_DEBUG_UTILS_EXTENSION_NAME, VK_EXT_VALIDATION_FEATURES_EXTENSION_NAME});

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

/// Where each system keeps its loader, best first.
std::vector<std::string> loader_paths() {
  if (kSystem == System::Windows) return {"vulkan-1.dll"};
  if (kSystem != System::MacOs)
    return {"libvulkan.so.1", "libvulkan.so"};  // The second is Android's.
  // macOS ships neither, and searches neither the Vulkan SDK's folder nor Homebrew's. MoltenVK also
  // works without a loader.
  std::vector<std::string> folders = bundled_library_folders();
  folders.insert(folders.begin(), "");
  folders.insert(folders.end(), {"/usr/local/lib/", "/opt/homebrew/lib/"});
  std::vector<std::string> paths;
  for (const char* name : {"libvulkan.1.dylib", "libMoltenVK.dylib"}) {
    for (const std::string& folder : folders) paths.push_back(folder + name);
  }
  return paths;
}

PFN_vkGetInstanceProcAddr open_loader() {
  const std::string chosen = environment_variable("WEFT_VULKAN_LIBRARY").value_or("");
  std::string first_failure;
  for (const std::string& path : chosen.empty() ? loader_paths() : std::vector{chosen}) {
    const SharedLibrary loader(path);
    if (const auto find = loader.find<PFN_vkGetInstanceProcAddr>("vkGetInstanceProcAddr"))
      return find;
    if (!first_failure.empty()) continue;
    first_failure = loader.failure().empty() ? path + " is not a Vulkan loader" : loader.failure();
  }
  fail(ErrorKind::Device, "cannot load the Vulkan library: {}", first_failure);
}

// The loader and the instance are never released: at exit, the drivers may be gone already.
Library load() {
  Library library;
  library.find = open_loader();
  silence_device_select_layer();
  library.is_validated = environment_variable("WEFT_VULKAN_VALIDATE") == "1";
  library.is_validated ? make_validating_instance(library) : make_instance(library, {}, {});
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
