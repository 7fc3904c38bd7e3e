#include "support/spirv.h"

#include <fmt/core.h>

#include <cstdlib>

#include "support/scratch_folder.h"

namespace weft::testing {
namespace {

/// Whether the tool succeeded, and what it printed.
std::pair<bool, std::string> run_spirv_tool(std::string_view tool, std::string_view module) {
  const ScratchFolder folder;
  const std::string output = folder.path("output");
  const std::string command =
      fmt::format("{} '{}' >'{}' 2>&1", tool, folder.write("module.spv", module), output);
  const bool succeeded = std::system(command.c_str()) == 0;
  return {succeeded, read_file(output)};
}

}  // namespace

::testing::AssertionResult is_valid_spirv(std::string_view module) {
  const auto [is_valid, complaint] = run_spirv_tool("spirv-val --target-env vulkan1.1", module);
  return ::testing::AssertionResult(is_valid) << complaint;
}

std::string disassemble(std::string_view module) {
  return run_spirv_tool("spirv-dis --no-indent", module).second;
}

}  // namespace weft::testing
