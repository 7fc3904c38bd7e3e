#include "text_file.h"

#include <array>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <memory>

#include "terminal.h"

namespace weft::cli {
namespace {

using File = std::unique_ptr<std::FILE, int (*)(std::FILE*)>;

constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";

}  // namespace

std::string read_text_file(const std::string& path) {
  const File file(std::fopen(path.c_str(), "rb"), std::fclose);
  std::string text;
  std::array<char, 4096> block{};
  while (file && std::feof(file.get()) == 0 && std::ferror(file.get()) == 0) {
    const std::string_view part(block.data(),
                                std::fread(block.data(), 1, block.size(), file.get()));
    if (part.find('\0') != std::string_view::npos) {
      fail("{}: this is UTF-16 or binary data; save it as UTF-8 text", path);
    }
    text += part;
  }
  if (!file || std::ferror(file.get()) != 0) fail("cannot read {}: {}", path, std::strerror(errno));
  return text.substr(text.starts_with(kByteOrderMark) ? kByteOrderMark.size() : 0);
}

void write_text_file(const std::string& path, std::string_view text) {
  const File file(std::fopen(path.c_str(), "wb"), std::fclose);
  if (!file || std::fwrite(text.data(), 1, text.size(), file.get()) != text.size() ||
      std::fflush(file.get()) != 0) {
    fail("{}: cannot write: {}", path, std::strerror(errno));
  }
}

}  // namespace weft::cli
