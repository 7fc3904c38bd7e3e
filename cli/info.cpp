#include <weft/model.h>

#include <cstdlib>

#include "commands.h"
#include "describe.h"
#include "terminal.h"

namespace weft::cli {
namespace {

void print_values(std::string_view heading, const std::vector<ValueInfo>& values) {
  std::vector<std::vector<std::string>> rows;
  for (const ValueInfo& value : values) rows.push_back({value.name, value.type()});
  print_line(heading);
  print_table("<<", rows);
}

}  // namespace

int info_command(const Flags& flags) {
  const ModelInfo info = Model::inspect(flags.model);
  if (!info.producer.empty()) say("producer: {}", info.producer);
  say("opset: {}", info.opset);
  say("weights: {}", describe_bytes(info.weight_bytes));
  print_values("inputs:", info.inputs);
  if (!info.overridable_inputs.empty()) {
    print_values("inputs with a default:", info.overridable_inputs);
  }
  print_values("outputs:", info.outputs);

  std::vector<std::vector<std::string>> ops;
  for (const auto& [op, count] : info.op_counts) ops.push_back({op, std::to_string(count)});
  print_line("ops:");
  print_table("<>", ops);
  say("unsupported: {}", info.unsupported.empty() ? "none" : join(info.unsupported));
  if (!info.opset_warning.empty()) say("warning: {}", info.opset_warning);
  return EXIT_SUCCESS;
}

}  // namespace weft::cli
