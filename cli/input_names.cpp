#include "input_names.h"

#include "describe.h"
#include "terminal.h"

namespace weft::cli {
namespace {

std::string list_inputs(const ModelInfo& model) {
  if (model.inputs.empty()) return "it takes no inputs";
  return "it takes " +
         join(model.inputs, [](const ValueInfo& input) { return fmt::format("'{}'", input.name); });
}

}  // namespace

Assignment split_assignment(const ModelInfo& model, const std::string& argument) {
  Assignment best{.value = argument};
  for (size_t equals = 0; equals < argument.size(); ++equals) {
    if (argument[equals] != '=') continue;
    if (const ValueInfo* input = model.find_input(argument.substr(0, equals))) {
      best = {input, argument.substr(equals + 1)};
    }
  }
  return best;
}

const ValueInfo& only_input(const ModelInfo& model, std::string_view flag, std::string_view value) {
  if (model.inputs.size() != 1) {
    fail("say which input of the model is meant, as {} NAME={}; {}", flag, value,
         list_inputs(model));
  }
  return model.inputs.front();
}

void fail_unknown_input(const ModelInfo& model, std::string_view name, std::string_view origin) {
  fail("{}: the model has no input '{}'; {}", origin, name, list_inputs(model));
}

}  // namespace weft::cli
