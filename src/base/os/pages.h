// Zeroed memory straight from the system, which takes physical pages only as they are touched.
#pragma once

#include <cstddef>
#include <span>

namespace weft {

/// Null if the system refuses.
std::byte* reserve_pages(size_t size);
void release_pages(std::span<std::byte> whole);
/// A hint that all of `part` is about to be written.
void prefer_huge_pages(std::span<std::byte> part);

}  // namespace weft
