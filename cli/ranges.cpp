#include "ranges.h"

#include <charconv>
#include <sstream>

#include "terminal.h"

namespace weft::cli {
namespace {

/// Takes `prefix` and then a number from the front of `text`, if they are there.
bool take_number(std::string_view& text, std::string_view prefix, int64_t& number) {
  if (!text.starts_with(prefix)) return false;
  const auto [end, error] =
      std::from_chars(text.data() + prefix.size(), text.data() + text.size(), number);
  if (error == std::errc()) text.remove_prefix(end - text.data());
  return error == std::errc();
}

std::optional<SizeRange> parse_range(std::string_view text) {
  SizeRange range;
  if (take_number(text, "", range.min)) {
    range.max = range.min;
    if (take_number(text, "..", range.max)) take_number(text, ":", range.step);
    return text.empty() ? std::optional(range) : std::nullopt;
  }
  std::istringstream terms{std::string(text)};
  for (std::string term; std::getline(terms, term, '+');) range.sum_of.push_back(term);
  return range.sum_of.empty() || text.starts_with("..") ? std::nullopt : std::optional(range);
}

}  // namespace

SizeRanges parse_ranges(const std::vector<std::string>& arguments) {
  SizeRanges ranges;
  for (const std::string& argument : arguments) {
    const size_t equals = argument.rfind('=');
    const auto range =
        equals == std::string::npos ? std::nullopt : parse_range(argument.substr(equals + 1));
    if (!range) fail("--range: '{}' is not a range such as width=224..640:32", argument);
    const std::string name = argument.substr(0, equals);
    if (!ranges.emplace(name, *range).second) fail("--range: '{}' is given twice", name);
  }
  return ranges;
}

}  // namespace weft::cli
