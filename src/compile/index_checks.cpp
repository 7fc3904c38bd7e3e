#include "compile/index_checks.h"

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "ops/ops.h"
#include "schedule/fusion.h"

namespace weft::compile {
namespace {

/// A scalar: `number` if any of the gather's indices is out of range, and otherwise zero.
ir::Value check_indices(const ir::Node& gather, uint32_t number) {
  const ir::Value given = ir::unbroadcast(gather.input(1));
  const DType dtype = is_unsigned(given->dtype()) ? DType::U64 : DType::I64;
  const ir::Value indices = ir::cast(given, dtype);
  const Dim& extent = gather.input(0)->dim(gather.axis());
  ir::Value inside = ops::less(indices, ir::full({}, extent, dtype));
  if (dtype == DType::I64) {
    inside =
        ops::apply(ir::Op::And, {inside, ops::less_equal(ir::full({}, -extent, dtype), indices)});
  }
  const ir::Value faults = ops::where(inside, 0, ir::full({}, Scalar(number).to(DType::U32)));
  return ops::reduce(ir::Op::Max, faults, axis_range(0, faults->rank()), false);
}

}  // namespace

std::string fault_message(const ir::Value& gather, const ir::Sources& sources) {
  const ir::Sources::Names& names = sources.of(*gather);
  return (names.empty() ? "" : join(names, ", ") + ": ") + ir::describe_fault(*gather);
}

ir::Graph compute_fault_word(const ir::Graph& graph, std::vector<std::string>& faults) {
  ir::Value word;
  for (const ir::Value& node : ir::topological_order(graph.outputs)) {
    if (!schedule::may_fault(*node) || node->element_count() == 0) continue;
    faults.push_back(fault_message(node, graph.sources));
    const ir::Value own = check_indices(*node, static_cast<uint32_t>(faults.size()));
    // The first fault may be the cause of the later ones.
    word = word ? ops::where(ops::equal(word, 0), own, word) : own;
  }
  ir::Graph checked = graph;
  if (word) checked.outputs.push_back(word);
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
