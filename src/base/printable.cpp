#include "base/printable.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cstdint>
#include <optional>

namespace weft {
namespace {

struct Character {
  uint32_t code;
  size_t length;

  bool is_within(uint32_t first, uint32_t last) const { return code >= first && code <= last; }
};

/// Absent if `text` starts with malformed UTF-8.
std::optional<Character> first_character(std::string_view text) {
  constexpr uint32_t kSmallest[] = {0, 0, 0x80, 0x800, 0x10000};
  const auto lead = static_cast<uint8_t>(text[0]);
  const auto ones = static_cast<size_t>(std::countl_one(lead));
  if (ones == 1 || ones > 4 || ones > text.size()) return std::nullopt;
  Character character{lead & (0x7fU >> ones), std::max<size_t>(ones, 1)};
  for (size_t i = 1; i < ones; ++i) {
    const auto next = static_cast<uint8_t>(text[i]);
    if (std::countl_one(next) != 1) return std::nullopt;
    character.code = character.code << 6 | (next & 0x3fU);
  }
  const bool is_surrogate = character.is_within(0xd800, 0xdfff);
  if (is_surrogate || !character.is_within(kSmallest[ones], 0x10ffff)) return std::nullopt;
  return character;
}

bool is_harmless(const Character& character) {
  const bool is_control = character.code < 0x20 || character.is_within(0x7f, 0x9f);
  const bool moves_text = character.code == 0x061c || character.is_within(0x200e, 0x200f) ||
                          character.is_within(0x2028, 0x202e) ||
                          character.is_within(0x2066, 0x2069);
  return !is_control && !moves_text;
}

}  // namespace

bool is_utf8(std::string_view text) {
  while (!text.empty()) {
    const std::optional<Character> character = first_character(text);
    if (!character) return false;
    text.remove_prefix(character->length);
  }
  return true;
}

std::string printable(std::string_view text) {
  std::string result;
  while (!text.empty()) {
    const std::optional<Character> character = first_character(text);
    if (character && is_harmless(*character)) {
      result += text.substr(0, character->length);
      text.remove_prefix(character->length);
    } else {
      result += fmt::format("\\x{:02x}", static_cast<uint8_t>(text[0]));
      text.remove_prefix(1);
    }
  }
  return result;
}

}  // namespace weft
