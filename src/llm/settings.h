// Settings: a model's untrusted JSON or GGUF metadata, read with checks that name the key.
#pragma once

#include <optional>

#include "formats/json.h"

namespace weft::llm {

using formats::Json;

/// A key whose value is null counts as absent. An absent key without a fallback is an error.
class Settings {
 public:
  /// `values` must outlive the settings. `prefix` goes before each key.
  explicit Settings(const Json& values, std::string prefix = "")
      : values_(&values), prefix_(std::move(prefix)) {}

  bool has(std::string_view key) const { return find(key) != nullptr; }
  /// Null if it is absent.
  const Json* find(std::string_view key) const;

  /// From `least` to 2^24.
  int64_t size(std::string_view key, std::optional<int64_t> fallback = {}, int64_t least = 1) const;
  /// Finite, and not negative.
  double number(std::string_view key, std::optional<double> fallback = {}) const;
  bool flag(std::string_view key, bool fallback) const;
  std::string text(std::string_view key, std::optional<std::string> fallback = {}) const;
  /// Each is empty if the key is absent.
  Settings section(std::string_view key) const;
  const Json::array_t& list(std::string_view key) const;

  [[noreturn]] void refuse(std::string_view key, std::string_view expected) const;

 private:
  const Json* values_;
  std::string prefix_;
};

}  // namespace weft::llm
