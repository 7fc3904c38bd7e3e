// A small fmt::vformat, which all formatting calls. fmt's own would add 20 KB to the download. This
// version leaves floats to JavaScript, and has no precision, alignment or custom types.

#include <fmt/core.h>

#include <array>
#include <charconv>
#include <string>
#include <string_view>
#include <type_traits>

#include "base/error.h"
#include "web/wasm/imports.h"

namespace weft::web {
namespace {

/// Of fmt's specifications, this knows "+", and hexadecimal as in "x", "#x" and "#06x".
template <typename T>
std::string integer(std::string_view spec, T value) {
  if (!spec.ends_with('x')) {
    ensure(spec.empty() || spec == "+", "the web build cannot format this integer");
    return (!spec.empty() && value >= 0 ? "+" : "") + std::to_string(value);
  }
  std::array<char, 17> room;
  const std::string_view digits(
      room.data(), std::to_chars(room.data(), room.data() + room.size(), value, 16).ptr);
  std::string text = spec.starts_with('#') ? "0x" : "";
  const size_t zero = spec.find('0');
  const size_t width = zero != spec.npos ? spec[zero + 1] - '0' : 0;
  while (text.size() + digits.size() < width) text += '0';
  return text.append(digits);
}

std::string shortest(double value, bool is_float32) {
  std::array<char, 32> text;
  return {text.data(), weft_shortest_decimal(value, is_float32, text.data())};
}

struct FieldWriter {
  std::string_view spec;

  template <typename T>
  std::string operator()(T value) const {
    if constexpr (std::is_same_v<T, bool>) {
      return value ? "true" : "false";
    } else if constexpr (std::is_same_v<T, char>) {
      return {value};
    } else if constexpr (std::is_integral_v<T> && sizeof(T) <= sizeof(long long)) {
      using Wide = std::conditional_t<std::is_signed_v<T>, long long, unsigned long long>;
      return integer(spec, Wide{value});
    } else if constexpr (std::is_same_v<T, float> || std::is_same_v<T, double>) {
      ensure(spec.empty(), "the web build cannot format this float");
      return shortest(value, std::is_same_v<T, float>);
    } else if constexpr (std::is_convertible_v<T, fmt::string_view>) {
      const fmt::string_view text = value;
      return {text.data(), text.size()};
    } else {
      internal_error("the web build cannot format this argument");
    }
  }
};

}  // namespace
}  // namespace weft::web

std::string fmt::vformat(string_view pattern, format_args arguments) {
  std::string_view rest(pattern.data(), pattern.size());
  std::string text;
  int next = 0;
  for (size_t brace; (brace = rest.find_first_of("{}")) != std::string_view::npos;) {
    const bool is_doubled = rest[brace + 1] == rest[brace];
    text += rest.substr(0, brace + is_doubled);
    const size_t end = is_doubled ? brace + 1 : rest.find('}', brace);
    if (!is_doubled) {
      std::string_view field = rest.substr(brace + 1, end - brace - 1);
      const bool is_numbered = !field.empty() && field[0] != ':';
      const int index = is_numbered ? field[0] - '0' : next++;
      field.remove_prefix(is_numbered);
      weft::ensure(field.empty() || (field[0] == ':' && field.find_first_of("<^>{") == field.npos),
                   "the web build cannot format this field");
      const weft::web::FieldWriter writer{field.substr(!field.empty())};
      text += visit_format_arg(writer, arguments.get(index));
    }
    rest.remove_prefix(end + 1);
  }
  return text.append(rest);
}
