// UTF-8 validation, and escaping of untrusted text for terminals.
#pragma once

#include <string>
#include <string_view>

namespace weft {

bool is_utf8(std::string_view text);

/// Escapes control characters, bidirectional marks and malformed bytes as `\xNN`, which leaves one
/// line of UTF-8 that cannot control a terminal. Applying it again changes nothing.
std::string printable(std::string_view text);

}  // namespace weft
