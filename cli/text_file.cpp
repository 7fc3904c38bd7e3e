#include "text_file.h"

#include <fcntl.h>
#include <iconv.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstring>

#include "base/placeholder.h"
#include "terminal.h"

namespace weft::cli {
namespace {

constexpr size_t kMostTextBytes = size_t{64} << 20;
constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";

std::string read_bytes(const std::string& path) {
  // Without O_NONBLOCK, opening a pipe that has no writer would never return.
  const int file = open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC);
  ssize_t count = file < 0 || fcntl(file, F_SETFL, 0) != 0 ? -1 : 1;
  std::string bytes;
  std::array<char, 4096> block{};
  while (count > 0 && bytes.size() <= kMostTextBytes) {
    count = read(file, block.data(), block.size());
    if (count > 0) bytes.append(block.data(), count);
  }
  const int cause = errno;
  if (file >= 0) close(file);
  if (count < 0) fail("cannot read {}: {}", path, std::strerror(cause));
  if (count > 0)
    fail("{}: it is larger than {} MiB, too much for text", path, kMostTextBytes >> 20);
  return bytes;
}

std::string from_utf16(std::string bytes, const std::string& path) {
  std::string text(2 * bytes.size(), '\0');
  char* source = bytes.data();
  char* destination = text.data();
  size_t unread = bytes.size();
  size_t room = text.size();
  iconv_t converter = iconv_open("UTF-8", "UTF-16");
  if (reinterpret_cast<intptr_t>(converter) != -1) {
    iconv(converter, &source, &unread, &destination, &room);
    iconv_close(converter);
  }
  if (unread > 0) fail("{}: cannot read it as UTF-16; save it as UTF-8 text", path);
  text.resize(text.size() - room);
  return text;
}

}  // namespace

std::string read_text_file(const std::string& path) {
  std::string text = read_bytes(path);
  if (text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff")) text = from_utf16(text, path);
  if (text.starts_with(kByteOrderMark)) text.erase(0, kByteOrderMark.size());
  check_not_placeholder(std::as_bytes(std::span(text)), path + ": the file");
  if (text.find('\0') != std::string::npos) {
    fail("{}: this is binary data, or text in an unmarked encoding; save it as UTF-8", path);
  }
  return text;
}

}  // namespace weft::cli
