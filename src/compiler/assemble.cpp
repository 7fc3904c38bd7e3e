#include "compiler/assemble.h"

#include <algorithm>

#include "base/error.h"
#include "base/math.h"
#include "base/os/platform.h"
#include "base/stop.h"
#include "base/text.h"
#include "compiler/codegen/generate.h"
#include "compiler/custom.h"
#include "compiler/index_checks.h"
#include "compiler/kernel/verify.h"
#include "compiler/memory.h"
#include "compiler/render/glsl.h"
#include "compiler/render/spirv/spirv.h"
#include "compiler/render/wgsl.h"
#include "compiler/schedule/work.h"

namespace weft::compiler {
namespace {

using ir::Value;

std::string render_for(const Target& target, const kernel::Kernel& kernel) {
  switch (target.language) {
    case Language::Wgsl: return render::wgsl(kernel);
    case Language::Glsl:
      if (!kIsCoreModule) return render::glsl(kernel);
      break;
    case Language::SpirV:
      if constexpr (!kIsBrowser) return render::spirv(kernel);
  }
  internal_error("a language has no renderer");
}

/// The message names the node that computed `value`, or else the kernel's nodes.
std::string overflow_message(Value value, const schedule::Item& item, const ir::Sources& sources) {
  while (ir::is_view(value->op()) && value->op() != ir::Op::Concat) value = Value(value->input());
  const ir::Sources::Names& names = sources.of(*value);
  return fmt::format("{}: {} overflows float16, whose largest value is 65504; use precision f32",
                     join(names.empty() ? item.sources : names, ", "),
                     ir::is_argument(value->op()) ? "an operand" : "an activation");
}

class Assembler {
 public:
  Assembler(const ir::Graph& graph, const schedule::Schedule& schedule, const Target& target,
            const Options& options)
      : graph_(graph),
        schedule_(schedule),
        target_(target),
        options_(options),
        memory_(plan_memory(schedule)) {}

  plan::Plan assemble() {
    plan_.slots = memory_.slots;
    for (size_t i = 0; i < schedule_.items.size(); ++i) {
      const schedule::Item& item = schedule_.items[i];
      if (product(item.domain) == 0) continue;
      check_stop();
      plan_.dispatches.push_back(make_dispatch(item));
      plan_.live_bytes.push_back(memory_.live_bytes[i]);
    }
    for (size_t i = 0; i < graph_.outputs.size(); ++i) {
      const Value& output = graph_.outputs[i];
      const schedule::Result& result = schedule_.results[i];
      const auto element = stored_size_of(output->dtype());
      plan_.outputs.push_back(
          {slot_of(result.holder), result.offset * element, output->dtype(), output->shape()});
    }
    return std::move(plan_);
  }

 private:
  int slot_of(const Value& value) const { return memory_.slot_of.at(value.get()); }
  plan::Operand operand(const Value& value) const {
    return {slot_of(value), schedule_.layouts.stored_type(*value), value->shape()};
  }

  int fault_slot() {
    if (!plan_.fault_slot) {
      plan_.fault_slot = static_cast<int>(plan_.slots.size());
      plan_.slots.push_back({plan::Slot::Kind::Fault, 0, {4}});
    }
    return *plan_.fault_slot;
  }

  int fault_number(codegen::Fault fault, const Value& node, const schedule::Item& item) {
    const bool is_overflow = fault == codegen::Fault::Overflow;
    if (is_overflow && !options_.fails_on_overflow) return 0;
    const auto [entry, is_new] =
        fault_numbers_.try_emplace(is_overflow ? overflow_message(node, item, graph_.sources)
                                               : fault_message(node, graph_.sources),
                                   static_cast<int>(plan_.faults.size()) + 1);
    if (is_new) plan_.faults.push_back(entry->first);
    return entry->second;
  }

  int program_for(const codegen::Generated& generated) {
    const kernel::Kernel& kernel = generated.kernel;
    const auto [entry, is_new] =
        programs_.try_emplace(render_for(target_, kernel), static_cast<int>(plan_.programs.size()));
    if (is_new) {
      plan::Program& program =
          plan_.programs.emplace_back(plan::Program{generated.name, entry->first});
      program.uses_subgroups = kernel.uses_subgroups;
      program.reports_faults =
          !generated.bindings.back().value && !generated.bindings.back().counters;
      program.uniform_count = static_cast<int>(kernel.uniforms.size());
      for (const kernel::Memory& memory : kernel.memories) {
        if (memory.space == kernel::Space::Storage) program.writes.push_back(memory.written);
      }
    }
    return entry->second;
  }

  plan::Dispatch generated_dispatch(const schedule::Item& item) {
    const codegen::Generated generated = codegen::generate(
        item, schedule_, target_,
        [&](codegen::Fault fault, const Value& node) { return fault_number(fault, node, item); });
    if (!kIsBrowser && options_.verify) kernel::verify(generated.kernel, target_);
    plan::Dispatch dispatch{.program = program_for(generated),
                            .uniforms = generated.kernel.uniforms,
                            .workgroups = generated.kernel.workgroups,
                            .loop_steps = generated.kernel.loop_steps,
                            .repeats = generated.repeats,
                            .work = generated.work,
                            .is_sliceable = generated.kernel.is_sliceable};
    for (const auto& [value, byte_offset, counters] : generated.bindings) {
      if (counters) {
        dispatch.bindings.push_back({.slot = static_cast<int>(plan_.slots.size()), .zeroed = true});
        plan_.slots.push_back({plan::Slot::Kind::Scratch, 0, {*counters * 4}});
      } else {
        dispatch.bindings.push_back({value ? slot_of(value) : fault_slot(), byte_offset});
      }
    }
    return dispatch;
  }

  plan::Dispatch custom_dispatch(const schedule::Item& item) {
    const ir::Values& inputs = item.anchors.front()->inputs();
    const ir::CustomKernel& kernel = *item.anchors.front()->property<ir::CustomOutput>().kernel;
    plan::Dispatch dispatch{.program = static_cast<int>(plan_.programs.size()),
                            .uniforms = kernel.uniforms,
                            .workgroups = kernel.workgroups};
    plan_.programs.push_back(custom_program(kernel, inputs.size()));
    const auto bind = [&](const Value& value, const schedule::Result& place, bool zeroed) {
      const int64_t element = stored_size_of(value->dtype());
      const int64_t bytes = round_up(value->element_count().evaluate({}) * element, 4);
      dispatch.bindings.push_back({slot_of(place.holder), place.offset * element, bytes, zeroed});
    };
    for (const Value& output : item.anchors) bind(output, {output}, kernel.zero_outputs);
    for (const Value& input : inputs) bind(input, schedule_.custom_inputs.at(input.get()), false);
    return dispatch;
  }

  plan::Dispatch make_dispatch(const schedule::Item& item) {
    plan::Dispatch dispatch =
        item.kind == schedule::Kind::Custom ? custom_dispatch(item) : generated_dispatch(item);
    dispatch.kind = name_of(item.kind);
    dispatch.sources = item.sources;
    for (const Value& anchor : item.anchors) {
      for (const Decision& decision : selection::choice_of(*anchor).decisions) {
        if (std::ranges::count(dispatch.decisions, decision) == 0)
          dispatch.decisions.push_back(decision);
      }
    }
    dispatch.flops = schedule::count_flops(item);
    dispatch.bytes = schedule::count_bytes(item, schedule_.layouts);
    for (const Value& input : item.inputs) dispatch.reads.push_back(operand(input));
    for (const schedule::Write& write : item.outputs)
      dispatch.writes.push_back(operand(write.value));
    return dispatch;
  }

  const ir::Graph& graph_;
  const schedule::Schedule& schedule_;
  const Target& target_;
  const Options& options_;
  MemoryPlan memory_;
  plan::Plan plan_;
  std::unordered_map<std::string, int> programs_;       // By source.
  std::unordered_map<std::string, int> fault_numbers_;  // By message.
};

}  // namespace

plan::Plan assemble(const ir::Graph& graph, const schedule::Schedule& schedule,
                    const Target& target, const Options& options) {
  return Assembler(graph, schedule, target, options).assemble();
}

}  // namespace weft::compiler
