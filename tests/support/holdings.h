#pragma once

#include <malloc.h>

#include <cstdint>
#include <filesystem>
#include <fstream>
#include <string>

namespace weft::testing {

/// What the process holds, the drivers' share included.
struct Holdings {
  Holdings() {
    const struct mallinfo2 heap = mallinfo2();
    heap_bytes = static_cast<int64_t>(heap.uordblks + heap.hblkhd);
    std::ifstream maps("/proc/self/maps");
    for (std::string line; std::getline(maps, line);) ++mappings;
  }

  static int64_t entries_of(const char* folder) {
    return std::distance(std::filesystem::directory_iterator(folder), {});
  }

  int64_t heap_bytes;
  int64_t mappings = 0;
  int64_t files = entries_of("/proc/self/fd");
  int64_t threads = entries_of("/proc/self/task");
};

}  // namespace weft::testing
