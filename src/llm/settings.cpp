#include "llm/settings.h"

#include <cmath>

#include "base/error.h"

namespace weft::llm {

const Json* Settings::find(std::string_view key) const {
  const auto found = values_->find(prefix_ + std::string(key));
  return found == values_->end() || found->is_null() ? nullptr : &*found;
}

void Settings::refuse(std::string_view key, std::string_view expected) const {
  if (!has(key)) fail(ErrorKind::InvalidFile, "the setting '{}{}' is missing", prefix_, key);
  fail(ErrorKind::InvalidFile, "the setting '{}{}' must be {}", prefix_, key, expected);
}

int64_t Settings::size(std::string_view key, std::optional<int64_t> fallback, int64_t least) const {
  constexpr int64_t kLargest = 1 << 24;
  const Json* value = find(key);
  if (value == nullptr && fallback) return *fallback;
  const double given = value != nullptr && value->is_number() ? value->get<double>() : -1;
  if (!(given >= static_cast<double>(least) && given <= kLargest) || given != std::floor(given)) {
    refuse(key, fmt::format("a whole number from {} to {}", least, kLargest));
  }
  return static_cast<int64_t>(given);
}

double Settings::number(std::string_view key, std::optional<double> fallback) const {
  const Json* value = find(key);
  if (value == nullptr && fallback) return *fallback;
  const double given = value != nullptr && value->is_number() ? value->get<double>() : -1;
  if (!std::isfinite(given) || given < 0) refuse(key, "a number that is not negative");
  return given;
}

bool Settings::flag(std::string_view key, bool fallback) const {
  const Json* value = find(key);
  if (value == nullptr) return fallback;
  if (!value->is_boolean()) refuse(key, "true or false");
  return value->get<bool>();
}

std::string Settings::text(std::string_view key, std::optional<std::string> fallback) const {
  const Json* value = find(key);
  if (value == nullptr && fallback) return *fallback;
  if (value == nullptr || !value->is_string()) refuse(key, "a string");
  return value->get<std::string>();
}

Settings Settings::section(std::string_view key) const {
  static const Json kEmpty = Json::object();
  const Json* value = find(key);
  if (value != nullptr && !value->is_object()) refuse(key, "an object");
  return Settings(value != nullptr ? *value : kEmpty);
}

const Json::array_t& Settings::list(std::string_view key) const {
  static const Json::array_t kEmpty;
  const Json* value = find(key);
  if (value != nullptr && !value->is_array()) refuse(key, "a list");
  return value != nullptr ? value->get_ref<const Json::array_t&>() : kEmpty;
}

}  // namespace weft::llm
