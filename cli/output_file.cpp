#include "output_file.h"

#include <sys/stat.h>
#include <unistd.h>

#include "base/atomic_file.h"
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

void reserve_output_file(const std::string& path, const Flags& flags) {
  struct stat file{};
  struct stat other{};
  if (stat(path.c_str(), &file) == 0 && !S_ISCHR(file.st_mode)) {
    for (const std::string& kept : {flags.model, flags.labels}) {
      if (stat(kept.c_str(), &other) != 0 || !are_one_file(file, other)) continue;
      fail("{}: saving would replace {}, which this command reads; name another file", path, kept);
    }
    if (fstat(STDOUT_FILENO, &other) == 0 && are_one_file(file, other)) print_to_standard_error();
    if (S_ISFIFO(file.st_mode)) return;  // Its reader would take a trial for the end.
  }
  with_atomic_file(path, [](AtomicFile&) {});
}

void save_text(const std::string& path, std::string_view text) {
  with_atomic_file(path, [&](AtomicFile& file) {
    file.write(std::as_bytes(std::span(text)));
    file.commit_durably();
  });
}

}  // namespace weft::cli
