#pragma once

#include <cstdlib>
#include <string>
#include <string_view>
#include <vector>

namespace weft::testing {

/// The GPU backends that tests run on: all, or those that WEFT_TEST_DEVICES names.
inline std::vector<std::string> backends_under_test() {
  std::vector<std::string> backends{"webgpu", "vulkan", "gl"};
  if (const char* chosen = std::getenv("WEFT_TEST_DEVICES")) {
    std::erase_if(backends, [&](const std::string& name) {
      return std::string_view(chosen).find(name) == std::string_view::npos;
    });
  }
  return backends;
}

}  // namespace weft::testing
