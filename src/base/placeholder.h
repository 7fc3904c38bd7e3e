// Detects the remains of a failed download: an empty file, a Git LFS pointer or a web page.
#pragma once

#include <cstddef>
#include <span>
#include <string_view>

namespace weft {

/// How many leading bytes identify a file's format.
constexpr size_t kSignatureBytes = 128;

/// Throws InvalidFile if `bytes` are such a placeholder.
void check_not_placeholder(std::span<const std::byte> bytes, std::string_view subject);

}  // namespace weft
