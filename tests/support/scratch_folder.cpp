#include "support/scratch_folder.h"

#include <fmt/core.h>

#include <algorithm>
#include <fstream>
#include <iterator>
#include <random>

#include "base/os/path.h"

namespace weft::testing {

namespace fs = std::filesystem;

// The space, the accent and the kanji are there to trip up whatever cannot take them.
ScratchFolder::ScratchFolder() {
  do {
    root_ = fmt::format("{}/weft tést 織 {:x}", path_text(fs::canonical(fs::temp_directory_path())),
                        std::random_device()());
  } while (!fs::create_directory(native_path(root_)));
}

ScratchFolder::~ScratchFolder() {
  std::error_code ignored;
  fs::remove_all(native_path(root_), ignored);
}

std::string ScratchFolder::path(const std::string& name) const {
  const fs::path path = native_path(root_) / native_path(name);
  fs::create_directories(path.parent_path());
  return path_text(path);
}

std::string ScratchFolder::write(const std::string& name, std::string_view contents) const {
  const fs::path file = native_path(path(name));
  fs::remove(file);  // File systems flush a file that is overwritten, which is slow.
  std::ofstream(file, std::ios::binary) << contents;
  return path_text(file);
}

std::vector<std::string> ScratchFolder::names() const {
  std::vector<std::string> names;
  for (const auto& entry : fs::directory_iterator(native_path(root_))) {
    names.push_back(path_text(entry.path().filename()));
  }
  std::ranges::sort(names);
  return names;
}

std::string read_file(const std::string& path) {
  std::ifstream file(native_path(path), std::ios::binary);
  return {std::istreambuf_iterator<char>(file), {}};
}

}  // namespace weft::testing
