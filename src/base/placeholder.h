#pragma once

#include <cstddef>
#include <span>
#include <string_view>

namespace weft {

/// How much of a file tells its format.
constexpr size_t kSignatureBytes = 128;

/// Throws if `bytes` are what a failed download leaves: nothing, a Git LFS pointer or a web page.
void check_not_placeholder(std::span<const std::byte> bytes, std::string_view subject);

}  // namespace weft
