#include "base/os/pages.h"

#include "base/os/windows/win32.h"

namespace weft {

std::byte* reserve_pages(size_t size) {
  return static_cast<std::byte*>(
      VirtualAlloc(nullptr, size, MEM_RESERVE | MEM_COMMIT, PAGE_READWRITE));
}

void release_pages(std::span<std::byte> whole) { VirtualFree(whole.data(), 0, MEM_RELEASE); }

// Large pages need a privilege that users lack.
void prefer_huge_pages(std::span<std::byte> /*part*/) {}

}  // namespace weft
