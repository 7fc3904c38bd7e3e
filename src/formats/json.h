// Parses untrusted JSON, with a limit on its nesting.
#pragma once

#include <nlohmann/json.hpp>
#include <string_view>

namespace weft::formats {

using Json = nlohmann::json;

/// Throws InvalidFile, naming `subject`, unless `text` is a JSON object.
Json parse_object(std::string_view text, std::string_view subject);

}  // namespace weft::formats
