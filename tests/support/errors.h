#pragma once

#include <functional>
#include <string>

namespace weft::testing {

/// The message of the weft::Error that `action` throws, or "(no error)".
std::string error_of(const std::function<void()>& action);

}  // namespace weft::testing
