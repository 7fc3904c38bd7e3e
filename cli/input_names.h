// Resolves which of a model's inputs a flag refers to.
#pragma once

#include <weft/model.h>

#include <string>
#include <string_view>

namespace weft::cli {

/// An argument of the form "[NAME=]VALUE".
struct Assignment {
  const ValueInfo* input = nullptr;  ///< Null if the argument starts with no input's name.
  std::string value;
};

/// Names and values may both contain '=', so the longest name that fits decides.
Assignment split_assignment(const ModelInfo& model, const std::string& argument);

/// The input that `flag` means when its `value` comes without a name.
const ValueInfo& only_input(const ModelInfo& model, std::string_view flag, std::string_view value);

[[noreturn]] void fail_unknown_input(const ModelInfo& model, std::string_view name,
                                     std::string_view origin);

}  // namespace weft::cli
