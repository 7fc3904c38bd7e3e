// Terminal output. All text for people goes through here, so that names from a file cannot inject
// escape sequences.
#pragma once

#include <fmt/core.h>
#include <weft/device_info.h>
#include <weft/error.h>

#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace weft::cli {

/// Prints one line to standard output, with `printable` applied.
void print_line(std::string_view line = "");
/// The same for each line of `text`.
void print_lines(std::string_view text);

template <typename... Args>
void say(fmt::format_string<Args...> format, Args&&... args) {
  print_line(fmt::format(format, std::forward<Args>(args)...));
}

/// Prints indented columns. `alignment` has a '<' or a '>' for each.
void print_table(std::string_view alignment, const std::vector<std::vector<std::string>>& rows);

/// Redirects the functions above to standard error, for when a file is saved to standard output.
void print_to_standard_error();

/// Throws if standard output could not take everything.
void flush_output();

/// These go to standard error, as one line.
void report_note(std::string_view message);
void report_warning(std::string_view message);
void report_error(std::string_view message);

/// If standard error is a terminal, shows a line there that the next output erases.
void show_progress(const Progress& progress);
void clear_progress();

template <typename... Args>
[[noreturn]] void fail(fmt::format_string<Args...> format, Args&&... args) {
  throw Error(ErrorKind::InvalidArgument, fmt::format(format, std::forward<Args>(args)...));
}

std::string cause_of(const std::exception& error);

}  // namespace weft::cli
