#include "formats/json.h"

#include "base/error.h"

namespace weft::formats {
namespace {

/// Deeply nested JSON costs a hundred times its size to parse, so the depth is checked first.
bool nests_too_deeply(std::string_view json) {
  constexpr int kDeepest = 16;  // A .safetensors header needs three.
  int depth = 0;
  bool in_string = false;
  for (size_t i = 0; i < json.size() && depth <= kDeepest; ++i) {
    const char c = json[i];
    if (c == '"') in_string = !in_string;
    if (in_string) {
      if (c == '\\') ++i;
    } else {
      depth += (c == '[' || c == '{' ? 1 : 0) - (c == ']' || c == '}' ? 1 : 0);
    }
  }
  return depth > kDeepest;
}

}  // namespace

Json parse_object(std::string_view text, std::string_view subject) {
  if (nests_too_deeply(text)) fail(ErrorKind::InvalidFile, "{} is nested too deeply", subject);
  Json parsed = Json::parse(text, nullptr, /*allow_exceptions=*/false);
  if (!parsed.is_object()) fail(ErrorKind::InvalidFile, "{} is not valid JSON", subject);
  return parsed;
}

}  // namespace weft::formats
