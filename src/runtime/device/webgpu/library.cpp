#include "runtime/device/webgpu/library.h"

#include <cctype>
#include <utility>
#include <vector>

#include "base/os/files.h"
#include "base/os/process.h"
#include "base/os/shared_library.h"

namespace weft::device::webgpu {
namespace {

// Structures change between major versions.
constexpr uint32_t kMajorVersion = 29;

// A plain pointer, as mingw-w64 frees a thread's variables before it runs their destructors.
thread_local const Error* first_error = nullptr;

std::pair<SharedLibrary, std::string> open_library() {
  if (const std::string path = environment_variable("WEFT_WGPU_LIBRARY").value_or("");
      !path.empty()) {
    const SharedLibrary library(path);
    if (library.failure().empty()) return {library, path};
    fail(ErrorKind::Device, "cannot load WEFT_WGPU_LIBRARY: {}", library.failure());
  }
  constexpr const char* kUsualName = kSystem == System::Windows ? "wgpu_native.dll"
                                     : kSystem == System::MacOs ? "libwgpu_native.dylib"
                                                                : "libwgpu_native.so";
  const std::string configured = WEFT_WGPU_LIBRARY;
  const std::string name = configured.substr(folder_of(configured).size());
  std::vector<std::string> paths = bundled_library_folders();
  for (std::string& folder : paths) folder += name;
  paths.insert(paths.end(), {configured, name, kUsualName});
  std::string broken;
  for (const std::string& path : paths) {
    const SharedLibrary library(path);
    if (library.failure().empty()) return {library, path};
    if (broken.empty() && !real_path(path).empty()) broken = library.failure();
  }
  if (!broken.empty()) fail(ErrorKind::Device, "cannot load wgpu-native: {}", broken);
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
  if (first_error != nullptr) return;
  const std::string line = to_line(message);
  // wgpu-native reports most out-of-memory errors as validation errors; only the text differs.
  const bool is_shortage =
      type == WGPUErrorType_OutOfMemory || line.ends_with("Not enough memory left.");
  // NOLINTNEXTLINE(bugprone-throw-keyword-missing): `take_error` hands it on.
  first_error = new Error(is_shortage ? ErrorKind::OutOfMemory : ErrorKind::Device, line);
}

std::optional<Error> take_error() {
  const std::unique_ptr<const Error> error(std::exchange(first_error, nullptr));
  return error ? std::optional(*error) : std::nullopt;
}

}  // namespace weft::device::webgpu
