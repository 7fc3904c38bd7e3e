#include "runtime/device/webgpu/library.h"

#include <cctype>
#include <cstdlib>
#include <filesystem>
#include <utility>
#include <vector>

#include "base/os/shared_library.h"

namespace weft::device::webgpu {
namespace {

// Structures change between major versions.
constexpr uint32_t kMajorVersion = 29;

thread_local std::optional<Error> first_error;

std::pair<SharedLibrary, std::string> open_library() {
  if (const char* path = std::getenv("WEFT_WGPU_LIBRARY"); path != nullptr && *path != '\0') {
    const SharedLibrary library(path);
    if (library.failure().empty()) return {library, path};
    fail(ErrorKind::Device, "cannot load WEFT_WGPU_LIBRARY: {}", library.failure());
  }
  const std::filesystem::path configured = WEFT_WGPU_LIBRARY;
  std::vector<std::filesystem::path> paths = bundled_library_folders();
  for (std::filesystem::path& folder : paths) folder /= configured.filename();
  paths.insert(paths.end(), {configured, configured.filename(), "libwgpu_native.so"});
  for (const std::filesystem::path& path : paths) {
    if (const SharedLibrary library(path); library.failure().empty()) return {library, path};
  }
  fail(ErrorKind::Device, "wgpu-native {} was not found; set WEFT_WGPU_LIBRARY to its path",
       kMajorVersion);
}

Library load() {
  const auto [handle, path] = open_library();
  const auto find = [&handle = handle, &path = path]<typename F>(F& function, const char* name) {
    function = handle.template find<F>(name);
    if (function == nullptr) {
      fail(ErrorKind::Device, "{} is not wgpu-native {}: it lacks {}", path, kMajorVersion, name);
    }
  };

  decltype(&::wgpuGetVersion) get_version = nullptr;
  find(get_version, "wgpuGetVersion");
  if (const uint32_t major = get_version() >> 24; major != kMajorVersion) {
    fail(ErrorKind::Device, "{} is wgpu-native {}, but Weft needs version {}", path, major,
         kMajorVersion);
  }

  Library library;
#define WEFT_FIND(name) find(library.name, "wgpu" #name);
  WEFT_WGPU_FUNCTIONS(WEFT_FIND)
#undef WEFT_FIND
  return library;
}

}  // namespace

const Library& wgpu() {
  static Library library = load();  // Not const, so that tests can make its entries fail.
  return library;
}

std::string to_line(WGPUStringView text) {
  if (text.data == nullptr) return {};
  const std::string_view whole =
      text.length == WGPU_STRLEN ? text.data : std::string_view(text.data, text.length);
  std::string line;
  bool gap = false;
  for (const char c : whole) {
    const bool is_space = std::isspace(static_cast<unsigned char>(c)) != 0;
    if (!is_space && gap && !line.empty()) line += ' ';
    if (!is_space) line += c;
    gap = is_space;
  }
  return line;
}

void note_error(const WGPUDevice*, WGPUErrorType type, WGPUStringView message, void*, void*) {
  if (first_error) return;
  const std::string line = to_line(message);
  // wgpu-native reports most out-of-memory errors as validation errors; only the text differs.
  const bool is_shortage =
      type == WGPUErrorType_OutOfMemory || line.ends_with("Not enough memory left.");
  first_error.emplace(is_shortage ? ErrorKind::OutOfMemory : ErrorKind::Device, line);
}

std::optional<Error> take_error() { return std::exchange(first_error, std::nullopt); }

}  // namespace weft::device::webgpu
