#include "terminal.h"

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <mutex>
#include <new>

#include "base/os/files.h"
#include "base/printable.h"

namespace weft::cli {
namespace {

constexpr std::string_view kEraseLine = "\r\x1b[K";

/// Guards the progress line: a driver's thread may warn at any time.
std::mutex progress_mutex;
bool progress_is_shown = false;

bool standard_output_is_taken = false;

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

void print_line(std::string_view line) {
  clear_progress();
  put(standard_output_is_taken ? stderr : stdout, printable(line) + '\n');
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

void print_to_standard_error() { standard_output_is_taken = true; }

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
  if (!is_terminal(stderr)) return;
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
