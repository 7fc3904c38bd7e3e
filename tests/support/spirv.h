#pragma once

#include <gtest/gtest.h>

#include <string>
#include <string_view>

namespace weft::testing {

/// The verdict of `spirv-val`, by the rules of Vulkan 1.1.
::testing::AssertionResult is_valid_spirv(std::string_view module);
/// The listing of `spirv-dis`.
std::string disassemble(std::string_view module);

}  // namespace weft::testing
