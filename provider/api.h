// ONNX Runtime's C API as the provider uses it: statuses become exceptions on the way in, and
// exceptions become statuses on the way out.
#pragma once

#include <onnxruntime_c_api.h>

#include <memory>
#include <string>
#include <vector>

#include "base/error.h"

namespace weft::provider {

constexpr const char* kProviderName = "WeftExecutionProvider";

/// Must come before `api`. Returns a status if the ONNX Runtime in this process is too old.
OrtStatus* connect(const OrtApiBase& base) noexcept;
const OrtApi& api();
inline const OrtEpApi& ep_api() { return *api().GetEpApi(); }

/// Releases `status`, and throws if it is an error.
void check(OrtStatus* status);
/// The status for the exception that is being handled.
OrtStatus* current_status() noexcept;

/// The body of every function that ONNX Runtime calls and that can fail.
template <typename Action>
OrtStatus* guarded(const Action& action) noexcept {
  try {
    action();
    return nullptr;
  } catch (...) {
    return current_status();
  }
}

/// Calls a function whose last parameter receives its result.
template <typename Result, typename Function, typename... Arguments>
Result get(Function function, Arguments... arguments) {
  Result result{};
  check(function(arguments..., &result));
  return result;
}

/// Calls a pair of functions, of which one counts the parts of `owner` and the other lists them.
template <typename Part, typename Owner, typename Count, typename List>
std::vector<const Part*> parts_of(const Owner* owner, Count count, List list) {
  std::vector<const Part*> parts(get<size_t>(count, owner));
  if (!parts.empty()) check(list(owner, parts.data(), parts.size()));
  return parts;
}

template <typename T>
using Owned = std::unique_ptr<T, void (*)(T*)>;

void log(const OrtLogger* logger, OrtLoggingLevel level, const std::string& message,
         std::source_location where = std::source_location::current());

}  // namespace weft::provider
