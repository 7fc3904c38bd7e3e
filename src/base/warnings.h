// Warnings to the user: one printable line each, to a callback or to standard error.
#pragma once

#include <functional>
#include <mutex>
#include <set>
#include <string>

namespace weft {

/// Passes on each distinct message once. Safe to use from several threads.
class Warnings {
 public:
  /// If `on_warning` is empty, messages go to standard error.
  explicit Warnings(std::function<void(std::string_view)> on_warning)
      : on_warning_(std::move(on_warning)) {}

  void warn(const std::string& message);

 private:
  std::function<void(std::string_view)> on_warning_;
  std::recursive_mutex mutex_;
  std::set<std::string> given_;
};

}  // namespace weft
