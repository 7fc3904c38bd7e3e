#include "api/engines.h"
#include "base/error.h"
#include "runtime/layout.h"

namespace weft::api {
namespace {

std::string buffer_name(const plan::Plan& plan, int slot) {
  using Kind = plan::Slot::Kind;
  const auto [kind, index] = std::pair(plan.slots[slot].kind, plan.slots[slot].index);
  const auto among_its_kind = [&, kind = kind] {
    return std::ranges::count(plan.slots.begin(), plan.slots.begin() + slot, kind,
                              &plan::Slot::kind);
  };
  switch (kind) {
    case Kind::Input: return fmt::format("input{}", index);
    case Kind::Weight: return fmt::format("weight{}", index);
    case Kind::Folded: return fmt::format("folded{}", index);
    case Kind::Scratch: return fmt::format("scratch{}", among_its_kind());
    case Kind::Result: return fmt::format("result{}", among_its_kind());
    case Kind::Fault: return "fault";
  }
  internal_error("a slot is of no known kind");
}

// A recipe's output is shown as `folded`, the buffer that it becomes.
void add_kernels(std::vector<KernelInfo>& kernels, const plan::Plan& plan,
                 const SymbolValues& sizes, const std::string& folded = {}) {
  const auto describe = [&](const std::vector<plan::Operand>& operands) {
    std::vector<OperandInfo> infos;
    for (const plan::Operand& operand : operands) {
      const bool is_folded =
          !folded.empty() && plan.slots[operand.slot].kind == plan::Slot::Kind::Result;
      infos.push_back({is_folded ? folded : buffer_name(plan, operand.slot), operand.dtype,
                       evaluate(operand.shape, sizes)});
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

Explanation explain(const ir::Graph& graph, const Engine& engine, const SymbolValues& sizes,
                    const ExplainOptions& options, Precision precision) {
  Explanation explanation;
  const Target& target = engine.target();
  compile::Options compiling =
      compile_options({.fuse = options.fuse, .precision = precision, .winners = engine.winners()});
  if (options.passes) {
    compiling.trace = [&](std::string_view pass, const std::string& listing) {
      explanation.passes.push_back({std::string(pass), listing});
    };
  }
  // SPIR-V is binary, and the language changes nothing about a kernel but how it is written.
  const bool is_binary = target.language == Language::SpirV;
  Target readable = target;
  if (is_binary) readable.language = Language::Wgsl;
  const compile::Compilation compilation = compile::compile(graph, readable, compiling);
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
