#include "output_file.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cctype>

#include "base/os/atomic_file.h"
#include "base/text.h"
#include "terminal.h"

namespace weft::cli {
namespace {

bool are_one_file(const struct stat& a, const struct stat& b) {
  return a.st_dev == b.st_dev && a.st_ino == b.st_ino;
}

template <typename Use>
void with_atomic_file(const std::string& path, Use use) {
  try {
    AtomicFile file(path);
    use(file);
  } catch (const Error& error) {
    fail("{}: {}", path, error.what());
  }
}

}  // namespace

OutputFile::OutputFile(std::string path) : path_(std::move(path)) {
  if (path_.empty()) return;
  struct stat file{};
  struct stat other{};
  if (stat(path_.c_str(), &file) == 0 && !S_ISCHR(file.st_mode)) {
    if (fstat(STDOUT_FILENO, &other) == 0 && are_one_file(file, other)) print_to_standard_error();
    if (S_ISFIFO(file.st_mode)) return;  // Its reader would take a trial for the end.
  }
  with_atomic_file(path_, [](AtomicFile&) {});
}

std::string OutputFile::extension() const {
  const size_t dot = path_.find_last_of("./");
  if (dot == std::string::npos || path_[dot] != '.') return "";
  std::string extension = path_.substr(dot);
  for (char& letter : extension)
    letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  return extension.find_first_not_of(".0123456789") == std::string::npos ? "" : extension;
}

void OutputFile::check(const std::vector<std::string>& extensions,
                       const std::string& also_read) const {
  struct stat file{};
  if (stat(path_.c_str(), &file) == 0 && !S_ISCHR(file.st_mode)) {
    std::vector<std::string> read = read_.paths();
    read.push_back(also_read);
    for (const std::string& kept : read) {
      struct stat other{};
      if (stat(kept.c_str(), &other) != 0 || !are_one_file(file, other)) continue;
      fail("{}: saving would replace {}, which this command reads; name another file", path_, kept);
    }
  }
  if (extension().empty() || std::ranges::count(extensions, extension()) > 0) return;
  fail("{}: this command cannot write a {} file; end the name in {}", path_, extension(),
       weft::join(extensions, " or "));
}

void OutputFile::save_text(std::string_view text) const {
  with_atomic_file(path_, [&](AtomicFile& file) {
    file.write(std::as_bytes(std::span(text)));
    file.commit_durably();
  });
}

}  // namespace weft::cli
