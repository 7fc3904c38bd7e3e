#pragma once

#include <nlohmann/json.hpp>
#include <string_view>

namespace weft::formats {

using Json = nlohmann::json;

/// Parses untrusted text. Throws InvalidFile, about `subject`, unless it is a JSON object.
Json parse_object(std::string_view text, std::string_view subject);

}  // namespace weft::formats
