#include "terminal.h"

#include <unistd.h>

#include <algorithm>
#include <bit>
#include <cerrno>
#include <cstdint>
#include <cstdio>
#include <cstring>
#include <mutex>
#include <new>

namespace weft::cli {
namespace {

constexpr std::string_view kEraseLine = "\r\x1b[K";

/// Guards the progress line: a driver's thread may warn at any time.
std::mutex progress_mutex;
bool progress_is_shown = false;

bool is_safe(uint32_t code) {
  const auto within = [code](uint32_t first, uint32_t last) {
    return code >= first && code <= last;
  };
  const bool is_control = code < 0x20 || within(0x7f, 0x9f);
  const bool moves_text = within(0x2028, 0x202e) || within(0x2066, 0x2069);
  return !is_control && !moves_text && !within(0xd800, 0xdfff) && code <= 0x10ffff;
}

/// The length of the UTF-8 character that starts `text`, or zero if it is malformed or unsafe.
size_t safe_length(std::string_view text) {
  constexpr uint32_t kSmallest[] = {0, 0, 0x80, 0x800, 0x10000};
  const auto lead = static_cast<uint8_t>(text[0]);
  const auto ones = static_cast<size_t>(std::countl_one(lead));
  if (ones == 1 || ones > 4 || ones > text.size()) return 0;
  uint32_t code = lead & (0x7fU >> ones);
  for (size_t i = 1; i < ones; ++i) {
    const auto next = static_cast<uint8_t>(text[i]);
    if (std::countl_one(next) != 1) return 0;
    code = code << 6 | (next & 0x3fU);
  }
  return code >= kSmallest[ones] && is_safe(code) ? std::max<size_t>(ones, 1) : 0;
}

size_t character_count(std::string_view text) {
  return static_cast<size_t>(
      std::ranges::count_if(text, [](char c) { return (c & 0xc0) != 0x80; }));
}

void put(std::FILE* stream, std::string_view text) {
  std::fwrite(text.data(), 1, text.size(), stream);
}

void report(std::string_view severity, std::string_view message) {
  clear_progress();
  std::fflush(stdout);
  put(stderr, fmt::format("weft: {}: {}\n", severity, printable(message)));
}

}  // namespace

std::string printable(std::string_view text) {
  std::string result;
  while (!text.empty()) {
    const size_t length = safe_length(text);
    if (length > 0) {
      result += text.substr(0, length);
    } else {
      result += fmt::format("\\x{:02x}", static_cast<uint8_t>(text[0]));
    }
    text.remove_prefix(std::max<size_t>(length, 1));
  }
  return result;
}

void print_line(std::string_view line) {
  clear_progress();
  put(stdout, printable(line) + '\n');
}

void print_lines(std::string_view text) {
  while (!text.empty()) {
    const std::string_view line = text.substr(0, text.find('\n'));
    print_line(line);
    text.remove_prefix(std::min(line.size() + 1, text.size()));
  }
}

void print_table(std::string_view alignment, const std::vector<std::vector<std::string>>& rows) {
  std::vector<size_t> widths(alignment.size());
  for (const auto& row : rows) {
    for (size_t i = 0; i < row.size(); ++i) {
      widths[i] = std::max(widths[i], character_count(printable(row[i])));
    }
  }
  for (const auto& row : rows) {
    std::string line;
    for (size_t i = 0; i < row.size(); ++i) {
      const std::string padding(widths[i] - character_count(printable(row[i])), ' ');
      line.append("  ").append(alignment[i] == '>' ? padding + row[i] : row[i] + padding);
    }
    print_line(line.erase(line.find_last_not_of(' ') + 1));
  }
}

void flush_output() {
  clear_progress();
  if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0) {
    fail("cannot write to standard output: {}", std::strerror(errno));
  }
}

void report_note(std::string_view message) { report("note", message); }
void report_warning(std::string_view message) { report("warning", message); }
void report_error(std::string_view message) { report("error", message); }

void show_progress(const Progress& progress) {
  if (isatty(STDERR_FILENO) == 0) return;
  const std::string count =
      progress.total > 0 ? fmt::format(" {}%", 100 * progress.done / progress.total) : "";
  const std::scoped_lock lock(progress_mutex);
  put(stderr, fmt::format("{}{}...{}", kEraseLine, printable(progress.stage), count));
  progress_is_shown = true;
}

void clear_progress() {
  const std::scoped_lock lock(progress_mutex);
  if (std::exchange(progress_is_shown, false)) put(stderr, kEraseLine);
}

std::string cause_of(const std::exception& error) {
  return dynamic_cast<const std::bad_alloc*>(&error) != nullptr ? "out of host memory"
                                                                : error.what();
}

}  // namespace weft::cli
