// explain: the kernels that a model, a compiled function or some lazy tensors would run. It only
// compiles, and touches no device.
#include "base/text.h"
#include "compiler/schedule/schedule.h"
#include "engine/gpu_engine.h"
#include "graph/ir/print.h"
#include "model/inputs.h"
#include "tensor/model/loaded_model.h"
#include "tensor/transforms/step.h"
#include "tools/tools.h"

namespace weft {
namespace {

/// A name for each slot. The result of a constant's plan is named `folded`, the buffer it becomes.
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
    std::vector<std::string> tuned;
    for (const Decision& decision : dispatch.decisions) {
      if (decision.taken > 0) tuned.push_back(decision.candidates[decision.taken]);
    }
    kernels.push_back({
        .name = program.name,
        .kind = dispatch.kind,
        .reads = describe(dispatch.reads),
        .writes = describe(dispatch.writes),
        .sources = dispatch.sources,
        .workgroups = {x.evaluate(sizes), y.evaluate(sizes), z.evaluate(sizes)},
        .flops = dispatch.flops.evaluate(sizes),
        .shader = program.source,
        .tuned = join(tuned, "; "),
    });
  }
}

/// Gives nothing if the graph needs static shapes at these sizes.
std::optional<Explanation> explain_graph(const ir::Graph& graph, const Target& target,
                                         const SymbolValues& sizes, const ExplainOptions& options,
                                         const engine::PrepareOptions& preparing) {
  Explanation explanation;
  std::vector<PassListing>& passes = explanation.passes;
  compiler::Options compiling = engine::compile_options(preparing);
  if (options.passes) {
    compiling.on_pass = [&](std::string_view pass, const ir::Graph& result) {
      passes.push_back({std::string(pass), to_string(result)});
    };
    compiling.on_schedule = [&](const ir::Graph& lowered, const schedule::Schedule& schedule) {
      // The schedules of folded constants follow the plan's, and are left out.
      if (passes.back().pass != "schedule")
        passes.push_back({"schedule", to_string(schedule, lowered)});
    };
  }
  // SPIR-V is binary, and the language changes nothing about a kernel but how it is written.
  const bool is_binary = target.language == Language::SpirV;
  Target readable = target;
  if (is_binary) readable.language = Language::Wgsl;
  const compiler::Compilation compilation = compiler::compile(graph, readable, compiling);
  if (plan::outgrows_binding(plan::symbolic_operand_bytes(compilation.plan, target), sizes, target))
    return std::nullopt;
  plan::check_operand_sizes(compilation.plan, sizes, target);
  add_kernels(explanation.kernels, compilation.plan, sizes);
  for (size_t i = 0; i < compilation.constants.size(); ++i) {
    add_kernels(explanation.load_kernels, compilation.constants[i].plan, {},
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

Explanation explain_tensors(const ir::Graph& graph, const Device& device,
                            const ExplainOptions& options) {
  const engine::Engine& engine = detail::engine_of(device);
  return explain_graph(graph, engine.target(), {}, options, {.winners = engine.winners()}).value();
}

}  // namespace

Explanation tools::explain(model::Runner& runner, NamedShapes shapes,
                           const ExplainOptions& options) {
  const ModelInfo& info = runner.info();
  for (const ValueInfo& input : info.inputs) {
    if (const auto shape = model::static_shape(input)) shapes.try_emplace(input.name, *shape);
  }
  model::Arguments arguments;
  arguments.shapes = model::in_input_order(info, shapes, arguments);
  for (size_t i = 0; i < arguments.shapes.size(); ++i) {
    const ValueInfo& input = model::input_at(info, arguments, i);
    model::check_input(input, input.dtype, arguments.shapes[i]);
  }
  const model::Runner::Lock lock = runner.lock();
  const auto attempt = [&](model::Sizes sizes) {
    const auto built = runner.build(nullptr, arguments, sizes);
    if (const auto* needed = std::get_if<model::ContentsNeeded>(&built)) {
      fail(ErrorKind::Unsupported,
           "the model's kernels depend on the values of input '{}', not only on its shape",
           model::input_at(info, arguments, needed->input).name);
    }
    const auto& stage = std::get<model::Stage>(built);
    auto explanation = explain_graph(stage.graph, runner.engine().target(),
                                     stage.shape_class.match(arguments).value(), options,
                                     runner.prepare_options());
    if (explanation && stage.next) explanation->ends_at = stage.next->place;
    return explanation;
  };
  try {
    const std::optional<Explanation> symbolic = attempt(model::Sizes::Symbolic);
    return symbolic ? *symbolic : attempt(model::Sizes::Static).value();
  } catch (const TooLarge& error) {
    runner.refuse(error, arguments.shapes);
  }
}

Explanation Model::explain(const NamedShapes& shapes, const ExplainOptions& options) const {
  return tools::explain(loaded_->updated_runner(), shapes, options);
}

Explanation explain(const std::vector<Tensor>& tensors, const ExplainOptions& options) {
  if (tensors.empty()) return {};
  return explain_tensors(detail::pending_graph(tensors), tensors.front().device(), options);
}

Explanation detail::Captures::explain(const Body& body, const Packed& arguments,
                                      const ExplainOptions& options, int64_t key) const {
  const std::shared_ptr<const Step> step = step_for(body, arguments, key);
  const std::optional<Device>& device = step->device();
  return device ? explain_tensors(step->graph(), *device, options) : Explanation{};
}

}  // namespace weft
