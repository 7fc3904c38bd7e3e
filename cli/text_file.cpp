#include "text_file.h"

#include <filesystem>

#include "base/os/files.h"
#include "base/placeholder.h"
#include "terminal.h"

namespace weft::cli {
namespace {

constexpr size_t kMaxTextBytes = size_t{64} << 20;
constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";

/// `bytes` start with a byte order mark. A path is the standard library's one converter to UTF-8.
std::string from_utf16(std::string_view bytes, const std::string& path) {
  const size_t high = bytes.front() == '\xfe' ? 0 : 1;
  const auto byte = [&](size_t i) { return static_cast<unsigned char>(bytes[i]); };
  std::u16string units;
  for (size_t i = 0; i + 1 < bytes.size(); i += 2) {
    units += static_cast<char16_t>(byte(i + high) << 8 | byte(i + 1 - high));
  }
  try {
    const std::u8string text = std::filesystem::path(units).u8string();
    if (bytes.size() % 2 == 0) return {text.begin(), text.end()};
  } catch (const std::runtime_error&) {  // NOLINT(bugprone-empty-catch): reported below.
  }
  fail("{}: cannot read it as UTF-16; save it as UTF-8 text", path);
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
