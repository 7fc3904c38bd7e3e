// Writes JSON, the form in which JavaScript gets everything but tensors.
#pragma once

#include <fmt/core.h>

#include <functional>
#include <initializer_list>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

#include "base/text.h"

namespace weft::web {

class Json {
 public:
  Json() : text_("null") {}
  Json(std::string_view string);
  Json(const std::string& string) : Json(std::string_view(string)) {}
  /// `number` is finite.
  template <typename T>
    requires std::is_arithmetic_v<T>
  Json(T number) : text_(fmt::format("{}", number)) {}

  static Json object(std::initializer_list<std::pair<std::string_view, Json>> members);

  template <typename Range, typename ToJson = std::identity>
  static Json array(const Range& items, const ToJson& to_json = {}) {
    const auto to_text = [&](const auto& item) { return Json(to_json(item)).text_; };
    return verbatim("[" + join(items, ",", to_text) + "]");
  }

  const char* c_str() const { return text_.c_str(); }

 private:
  static Json verbatim(std::string text);

  std::string text_;
};

}  // namespace weft::web
