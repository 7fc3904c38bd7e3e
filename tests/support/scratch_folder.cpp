#include "support/scratch_folder.h"

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iterator>

#include "base/error.h"

namespace weft::testing {

namespace fs = std::filesystem;

// The space and the accent are there to trip up whatever cannot take them.
ScratchFolder::ScratchFolder() : root_(fs::temp_directory_path() / "weft tést XXXXXX") {
  ensure(mkdtemp(root_.data()) != nullptr, "cannot make a scratch folder");
}

ScratchFolder::~ScratchFolder() {
  std::error_code ignored;
  fs::remove_all(root_, ignored);
}

std::string ScratchFolder::path(const std::string& name) const {
  const fs::path path = fs::path(root_) / name;
  fs::create_directories(path.parent_path());
  return path;
}

std::string ScratchFolder::write(const std::string& name, std::string_view contents) const {
  fs::remove(path(name));  // File systems flush a file that is overwritten, which is slow.
  std::ofstream(path(name), std::ios::binary) << contents;
  return path(name);
}

std::vector<std::string> ScratchFolder::names() const {
  std::vector<std::string> names;
  for (const auto& entry : fs::directory_iterator(root_)) names.push_back(entry.path().filename());
  std::ranges::sort(names);
  return names;
}

std::string read_file(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  return {std::istreambuf_iterator<char>(file), {}};
}

}  // namespace weft::testing
