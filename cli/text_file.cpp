#include "text_file.h"

#include <iconv.h>

#include "base/os/files.h"
#include "base/placeholder.h"
#include "terminal.h"

namespace weft::cli {
namespace {

constexpr size_t kMaxTextBytes = size_t{64} << 20;
constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";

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
  std::string text = read_stream(path, kMaxTextBytes);
  if (text.size() > kMaxTextBytes) {
    fail("{}: it is larger than {} MiB, too much for text", path, kMaxTextBytes >> 20);
  }
  if (text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff")) text = from_utf16(text, path);
  if (text.starts_with(kByteOrderMark)) text.erase(0, kByteOrderMark.size());
  check_not_placeholder(std::as_bytes(std::span(text)), path + ": the file");
  if (text.find('\0') != std::string::npos) {
    fail("{}: this is binary data, or text in an unmarked encoding; save it as UTF-8", path);
  }
  return text;
}

}  // namespace weft::cli
