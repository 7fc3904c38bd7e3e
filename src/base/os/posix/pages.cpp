#include "base/os/pages.h"

#include <sys/mman.h>

namespace weft {
namespace {

/// Only Linux has transparent huge pages.
void allow_huge_pages([[maybe_unused]] std::span<std::byte> part, [[maybe_unused]] bool allowed) {
#ifdef MADV_HUGEPAGE
  madvise(part.data(), part.size(), allowed ? MADV_HUGEPAGE : MADV_NOHUGEPAGE);
#endif
}

}  // namespace

std::byte* reserve_pages(size_t size) {
  void* memory = mmap(nullptr, size, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (memory == MAP_FAILED) return nullptr;
  const std::span whole(static_cast<std::byte*>(memory), size);
  allow_huge_pages(whole, false);  // Or each byte that is touched would take one.
  return whole.data();
}

void release_pages(std::span<std::byte> whole) { munmap(whole.data(), whole.size()); }

void prefer_huge_pages(std::span<std::byte> part) { allow_huge_pages(part, true); }

}  // namespace weft
