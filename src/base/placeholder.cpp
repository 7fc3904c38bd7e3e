#include "base/placeholder.h"

#include <algorithm>
#include <cctype>

#include "base/error.h"

namespace weft {

void check_not_placeholder(std::span<const std::byte> bytes, std::string_view subject) {
  if (bytes.empty()) {
    fail(ErrorKind::InvalidFile, "{} is empty; download or save it again", subject);
  }
  std::string head;
  for (const std::byte byte : bytes.first(std::min(bytes.size(), kSignatureBytes))) {
    const int letter = std::to_integer<int>(byte);
    if (!head.empty() || std::isspace(letter) == 0) head += static_cast<char>(std::tolower(letter));
  }
  if (head.starts_with("version https://git-lfs")) {
    fail(ErrorKind::InvalidFile, "{} is a Git LFS pointer; fetch the real file with `git lfs pull`",
         subject);
  }
  if (head.starts_with("<!doctype html") || head.starts_with("<html")) {
    fail(ErrorKind::InvalidFile, "{} is an HTML page; download the raw file instead", subject);
  }
}

}  // namespace weft
