#include "compiler/index_checks.h"

#include <algorithm>

#include "base/text.h"
#include "compiler/schedule/fusion.h"
#include "graph/ir/rewrite.h"
#include "graph/ops/ops.h"

namespace weft::compiler {
namespace {

bool is_fallible(const ir::Node& node) {
  return schedule::may_fault(node) && node.element_count() != 0;
}

/// One element: whether any of the gather's indices is out of range, as a U32.
ir::Value check_indices(const ir::Node& gather) {
  const ir::Value given = ir::unbroadcast(gather.input(1));
  const DType dtype = is_unsigned(given->dtype()) ? DType::U64 : DType::I64;
  const ir::Value indices = ir::cast(given, dtype);
  const Dim& extent = gather.input(0)->dim(gather.axis());
  ir::Value inside = ops::less(indices, ir::full({}, extent, dtype));
  if (dtype == DType::I64) {
    inside =
        ops::apply(ir::Op::And, {inside, ops::less_equal(ir::full({}, -extent, dtype), indices)});
  }
  const ir::Value faults = ops::where(inside, 0, ir::full({}, Scalar(1).to(DType::U32)));
  return ir::reshape(ops::reduce(ir::Op::Max, faults, axis_range(0, faults->rank()), false), {1});
}

}  // namespace

std::string fault_message(const ir::Value& gather, const ir::Sources& sources) {
  const ir::Sources::Names& names = sources.of(*gather);
  return (names.empty() ? "" : join(names, ", ") + ": ") + ir::describe_fault(*gather);
}

ir::Values fallible_gathers(const ir::Values& roots) {
  ir::Values gathers = ir::topological_order(roots);
  std::erase_if(gathers, [](const ir::Value& node) { return !is_fallible(*node); });
  return gathers;
}

ir::Value fault_word(const ir::Values& gathers) {
  ir::Values flags;
  for (const ir::Value& gather : gathers) flags.push_back(check_indices(*gather));
  const ir::Value numbers = ops::add(ir::iota({std::ssize(flags)}, 0, DType::U32), 1);
  return ops::reduce(ir::Op::Max, ops::mul(ir::concat(flags, 0), numbers), {0}, false);
}

ir::Graph clamp_indices(const ir::Graph& graph) {
  return ir::transform(graph, [](const ir::Value&, const ir::Value& node) {
    if (!is_fallible(*node)) return node;
    const Dim& extent = node->input(0)->dim(node->axis());
    const bool is_wide =
        size_of(node->input(1)->dtype()) > 2 && node->input(1)->dtype() != DType::I32;
    const DType dtype = is_wide || extent.bounds().max > INT32_MAX ? DType::I64 : DType::I32;
    const ir::Value low =
        ops::maximum(ir::cast(node->input(1), dtype), ir::full({}, -extent, dtype));
    return ir::with_inputs(node,
                           {node->input(0), ops::minimum(low, ir::full({}, extent - 1, dtype))});
  });
}

ir::Graph compute_fault_word(const ir::Graph& graph, std::vector<std::string>& faults) {
  // The highest number wins. The first gather gets it, whose fault may cause the later ones.
  ir::Values gathers = fallible_gathers(graph.outputs);
  std::ranges::reverse(gathers);
  for (const ir::Value& gather : gathers) faults.push_back(fault_message(gather, graph.sources));
  ir::Graph checked = graph;
  if (!gathers.empty()) checked.outputs.push_back(fault_word(gathers));
  return checked;
}

void report_through_last_output(plan::Plan& plan, std::vector<std::string> faults) {
  const int slot = plan.outputs.back().slot;
  plan.outputs.pop_back();
  plan.fault_slot = slot;
  plan.faults = std::move(faults);
  const bool is_shared = std::ranges::count(plan.outputs, slot, &plan::Output::slot) > 0;
  if (plan.slots[slot].kind == plan::Slot::Kind::Result && !is_shared) {
    plan.slots[slot].kind = plan::Slot::Kind::Scratch;
  }
}

}  // namespace weft::compiler
