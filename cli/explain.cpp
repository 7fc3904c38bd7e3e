#include <cstdlib>

#include "commands.h"
#include "describe.h"
#include "json.h"
#include "setup.h"
#include "shapes.h"
#include "terminal.h"

namespace weft::cli {
namespace {

std::string describe_operand(const OperandInfo& operand) {
  return fmt::format("{} {}", operand.buffer, describe_type(operand.dtype, operand.shape));
}

void print_kernels(const std::vector<KernelInfo>& kernels, std::string_view when,
                   bool with_shaders) {
  say("{} {}", count_of(kernels.size(), "kernel"), when);
  for (size_t i = 0; i < kernels.size(); ++i) {
    const KernelInfo& kernel = kernels[i];
    say("#{} {} ({}, {}x{}x{} workgroups)", i, kernel.name, kernel.kind, kernel.workgroups[0],
        kernel.workgroups[1], kernel.workgroups[2]);
    if (!kernel.reads.empty()) say("    reads   {}", join(kernel.reads, describe_operand));
    say("    writes  {}", join(kernel.writes, describe_operand));
    if (!kernel.sources.empty()) say("    nodes   {}", join(kernel.sources));
    if (!kernel.tuned.empty()) say("    tuned   {}", kernel.tuned);
    if (with_shaders) print_lines(fmt::format("\n{}\n", kernel.shader));
  }
}

void print(const Explanation& explanation, bool with_shaders) {
  for (const auto& [pass, listing] : explanation.passes) {
    say("== after {} ==", pass);
    print_lines(listing);
    print_line();
  }
  if (!explanation.load_kernels.empty()) {
    print_kernels(explanation.load_kernels, "at load", with_shaders);
    print_line();
  }
  print_kernels(explanation.kernels, "in each run", with_shaders);
  if (!explanation.ends_at.empty()) {
    say("This is the first stage, up to {}. The rest depends on its results; `weft profile` shows "
        "it.",
        explanation.ends_at);
  }
}

}  // namespace

int explain_command(const Flags& flags) {
  const Model model = load_model(flags.model, open_device(flags.device), flags);
  const Explanation explanation =
      model.explain(resolve_shapes(model.info(), flags.shapes), {.passes = flags.passes});
  if (flags.json) {
    print_lines(explain_json(explanation, flags.source));
  } else {
    print(explanation, flags.source);
  }
  return EXIT_SUCCESS;
}

}  // namespace weft::cli
