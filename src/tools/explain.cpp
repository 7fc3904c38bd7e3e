#include "engine/engines.h"
#include "base/error.h"
#include "runtime/layout.h"

namespace weft::api {
namespace {

/// For each slot. A recipe's result is shown as `folded`, the buffer that it becomes.
std::vector<std::string> buffer_names(const plan::Plan& plan, const std::string& folded) {
  using Kind = plan::Slot::Kind;
  int scratches = 0;
  int results = 0;
  const auto name_of = [&](const plan::Slot& slot) -> std::string {
    switch (slot.kind) {
      case Kind::Input: return fmt::format("input{}", slot.index);
      case Kind::Weight: return fmt::format("weight{}", slot.index);
      case Kind::Folded: return fmt::format("folded{}", slot.index);
      case Kind::Scratch: return fmt::format("scratch{}", scratches++);
      case Kind::Result: return folded.empty() ? fmt::format("result{}", results++) : folded;
      case Kind::Fault: return "fault";
    }
    internal_error("a slot is of no known kind");
  };
  std::vector<std::string> names;
  for (const plan::Slot& slot : plan.slots) names.push_back(name_of(slot));
  return names;
}

void add_kernels(std::vector<KernelInfo>& kernels, const plan::Plan& plan,
                 const SymbolValues& sizes, const std::string& folded = {}) {
  const std::vector<std::string> names = buffer_names(plan, folded);
  const auto describe = [&](const std::vector<plan::Operand>& operands) {
    std::vector<OperandInfo> infos;
    for (const plan::Operand& operand : operands) {
      infos.push_back({names[operand.slot], operand.dtype, evaluate(operand.shape, sizes)});
    }
    return infos;
  };
  for (const plan::Dispatch& dispatch : plan.dispatches) {
    const plan::Program& program = plan.programs[dispatch.program];
    const auto& [x, y, z] = dispatch.workgroups;
    const Decision& decision = dispatch.decision;
    kernels.push_back({
        .name = program.name,
        .kind = dispatch.kind,
        .reads = describe(dispatch.reads),
        .writes = describe(dispatch.writes),
        .sources = dispatch.sources,
        .workgroups = {x.evaluate(sizes), y.evaluate(sizes), z.evaluate(sizes)},
        .flops = dispatch.flops.evaluate(sizes),
        .shader = program.source,
        .tuned = decision.taken > 0 ? decision.candidates[decision.taken] : "",
    });
  }
}

}  // namespace

Explanation explain(const ir::Graph& graph, const Target& target, const SymbolValues& sizes,
                    const ExplainOptions& options, const PrepareOptions& preparing) {
  Explanation explanation;
  compiler::Options compiling = compile_options(preparing);
  if (options.passes) {
    compiling.trace = [&](std::string_view pass, const std::string& listing) {
      explanation.passes.push_back({std::string(pass), listing});
    };
  }
  // SPIR-V is binary, and the language changes nothing about a kernel but how it is written.
  const bool is_binary = target.language == Language::SpirV;
  Target readable = target;
  if (is_binary) readable.language = Language::Wgsl;
  const compiler::Compilation compilation = compiler::compile(graph, readable, compiling);
  runtime::check_operand_sizes(compilation.plan, sizes, target);
  add_kernels(explanation.kernels, compilation.plan, sizes);
  for (size_t i = 0; i < compilation.constants.size(); ++i) {
    add_kernels(explanation.load_kernels, compilation.constants[i].recipe, {},
                fmt::format("folded{}", i));
  }
  if (is_binary) {
    for (auto* kernels : {&explanation.kernels, &explanation.load_kernels}) {
      for (KernelInfo& kernel : *kernels) {
        kernel.shader.insert(
            0, "// Shown in the notation of WGSL. The device gets the same kernel as SPIR-V.\n");
      }
    }
  }
  return explanation;
}

}  // namespace weft::api
