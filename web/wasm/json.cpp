#include "web/wasm/json.h"

namespace weft::web {

Json::Json(std::string_view string) : text_("\"") {
  for (const char letter : string) {
    const auto code = static_cast<unsigned char>(letter);
    if (code < ' ' || letter == '"' || letter == '\\') {
      text_ += fmt::format("\\u{:04x}", code);
    } else {
      text_ += letter;
    }
  }
  text_ += '"';
}

Json Json::object(std::initializer_list<std::pair<std::string_view, Json>> members) {
  const auto to_text = [](const auto& member) {
    return Json(member.first).text_ + ":" + member.second.text_;
  };
  return verbatim("{" + join(members, ",", to_text) + "}");
}

Json Json::verbatim(std::string text) {
  Json json;
  json.text_ = std::move(text);
  return json;
}

}  // namespace weft::web
