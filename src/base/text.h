// Joins ranges into strings, for messages and listings.
#pragma once

#include <string>
#include <string_view>

namespace weft {

template <typename Range, typename ToString>
std::string join(const Range& items, std::string_view separator, const ToString& to_string) {
  std::string text;
  std::string_view lead;
  for (const auto& item : items) {
    text.append(lead).append(to_string(item));
    lead = separator;
  }
  return text;
}

template <typename Range>
std::string join(const Range& strings, std::string_view separator) {
  return join(strings, separator, [](std::string_view text) { return text; });
}

/// Integers as "[1, 2, 3]".
template <typename Range>
std::string list_of(const Range& integers) {
  return "[" + join(integers, ", ", [](auto value) { return std::to_string(value); }) + "]";
}

}  // namespace weft
