#include "compile/index_checks.h"

#include <algorithm>
#include <ranges>

#include "base/error.h"
#include "base/text.h"
#include "ops/ops.h"
#include "schedule/fusion.h"

namespace weft::compile {
namespace {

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

ir::Graph compute_fault_word(const ir::Graph& graph, std::vector<std::string>& faults) {
  // The highest number wins. It goes to the first gather, whose fault may cause the later ones.
  const ir::Values order = ir::topological_order(graph.outputs);
  ir::Values flags;
  for (const ir::Value& node : std::views::reverse(order)) {
    if (!schedule::may_fault(*node) || node->element_count() == 0) continue;
    faults.push_back(fault_message(node, graph.sources));
    flags.push_back(check_indices(*node));
  }
  ir::Graph checked = graph;
  if (flags.empty()) return checked;
  const ir::Value numbers = ops::add(ir::iota({std::ssize(flags)}, 0, DType::U32), 1);
  checked.outputs.push_back(
      ops::reduce(ir::Op::Max, ops::mul(ir::concat(flags, 0), numbers), {0}, false));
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

}  // namespace weft::compile
