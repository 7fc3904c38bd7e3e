#pragma once

#include <string>
#include <string_view>

namespace weft {

bool is_utf8(std::string_view text);

/// One line of UTF-8 that cannot drive a terminal: control characters, marks that reorder text and
/// malformed bytes become `\xNN`. Applying it again changes nothing.
std::string printable(std::string_view text);

}  // namespace weft
