#include "support/backends.h"

#include <algorithm>
#include <sstream>

#include "support/environment.h"

namespace weft::testing {

std::vector<std::string> backends_under_test() {
  constexpr const char* kVariable = "WEFT_TEST_DEVICES";
  std::vector<std::string> all{"webgpu", "vulkan"};
  if (WEFT_WITH_EGL) all.emplace_back("gl");
  if (std::getenv(kVariable) == nullptr) return all;
  std::vector<std::string> chosen;
  std::istringstream names(std::getenv(kVariable));
  for (std::string name; std::getline(names, name, ',');) {
    if (name == "cpu" || std::ranges::count(chosen, name) > 0) continue;
    if (std::ranges::count(all, name) == 0)
      refuse_variable(kVariable, "a list of webgpu, vulkan and gl");
    chosen.push_back(name);
  }
  if (chosen.empty()) refuse_variable(kVariable, "a list with webgpu, vulkan or gl in it");
  return chosen;
}

}  // namespace weft::testing
