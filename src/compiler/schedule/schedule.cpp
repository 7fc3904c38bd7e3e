#include "compiler/schedule/schedule.h"

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "base/too_large.h"
#include "compiler/schedule/fusion.h"
#include "compiler/schedule/order.h"
#include "compiler/schedule/precision.h"
#include "compiler/schedule/storage.h"
#include "compiler/schedule/texels.h"
#include "compiler/schedule/underflow.h"
#include "graph/ir/custom.h"
#include "graph/ir/primitives.h"

namespace weft::schedule {
namespace {

ir::Values operands_of(const Item& item) {
  ir::Values operands = item.inputs;
  for (const Write& write : item.outputs) operands.push_back(write.value);
  return operands;
}

/// A user's shader writes all its outputs, even those that nothing reads. They follow each other.
ir::Values with_whole_custom_calls(const ir::Values& order) {
  ir::Values whole;
  ir::NodeSet added;
  for (const Value& node : order) {
    if (node->op() != Op::Custom) {
      whole.push_back(node);
    } else if (!added.contains(node.get())) {
      for (const Value& output : ir::outputs_of_call(*node)) {
        whole.push_back(output);
        added.insert(output.get());
      }
    }
  }
  return whole;
}

[[noreturn]] void refuse(const Item& item, const ir::Sources& sources, const Target& target) {
  const ir::Sources::Names& names = sources.of(*item.outputs.back().value);
  throw TooLarge(
      fmt::format(
          "the tensors of a {} kernel ({}) do not fit in the device's {} bindings of {} bytes",
          name_of(item.kind), join(operands_of(item), ", ", ir::type_of),
          target.max_storage_buffers, target.max_binding_bytes),
      {}, names.empty() ? "" : names.back());
}

/// Fusion estimates bindings before it knows what will be stored. If it guessed too few, this
/// function isolates some nodes for the next try, and returns true.
bool relieve_bindings(const std::vector<Item>& items, const ir::Sources& sources,
                      const Target& target, ir::NodeSet& isolated) {
  bool relieved = false;
  for (const Item& item : items) {
    if (item.binding_count(target) <= target.max_storage_buffers) continue;
    const size_t before = isolated.size();
    for (size_t i = (item.outputs.size() + 1) / 2; i < item.outputs.size(); ++i) {
      isolated.insert(item.outputs[i].value.get());
    }
    if (isolated.size() == before) {
      for (const Value& node : item.nodes) isolated.insert(node.get());
    }
    if (isolated.size() == before) refuse(item, sources, target);
    relieved = true;
  }
  return relieved;
}

/// The source name of a computation goes to the kernels that compute it, and not to those that
/// merely read its result through a view of the same name.
void collect_sources(std::vector<Item>& items, const ir::Values& order,
                     const ir::Sources& sources) {
  std::unordered_set<std::string_view> on_work;
  for (const Value& node : order) {
    if (!ir::is_view(node->op()))
      on_work.insert(sources.of(*node).begin(), sources.of(*node).end());
  }
  for (Item& item : items) {
    const bool only_copies = std::ranges::all_of(item.nodes, ir::is_view, &ir::Node::op);
    for (const Value& node : item.nodes) {
      for (const std::string& name : sources.of(*node)) {
        const bool elsewhere = ir::is_view(node->op()) && on_work.contains(name) && !only_copies;
        if (!elsewhere && std::ranges::count(item.sources, name) == 0) item.sources.push_back(name);
      }
    }
  }
}

}  // namespace

std::string_view name_of(Kind kind) {
  constexpr auto kNames = std::to_array<std::string_view>(
      {"map", "reduce", "scan", "matmul", "attention", "update", "custom", "rnn", "delta_rule",
       "sort", "segments", "transform", "scatter"});
  return kNames.at(static_cast<size_t>(kind));
}

int segment_count(const ir::Node& node, DType stored_type, const Target& target) {
  const auto element_bytes = stored_size_of(stored_type);
  const int64_t elements = node.element_count().constant().value_or(1);
  const int64_t segments = (elements - 1) / (target.max_binding_bytes / element_bytes) + 1;
  // One count beyond the budget is as bad as another.
  return static_cast<int>(std::min(segments, int64_t{target.max_storage_buffers} + 1));
}

bool only_moves(const ir::Node& node) {
  return ir::is_view(node.op()) || node.op() == Op::Materialise || node.op() == Op::Gather;
}

bool computes_doubles(const ir::Node& node) {
  if (only_moves(node) || node.inputs().empty()) return false;
  return node.dtype() == DType::F64 || node.input()->dtype() == DType::F64;
}

int cost_of(const ir::Node& node) {
  constexpr int kEmulationFactor = 100;
  return ir::info(node.op()).cost * (computes_doubles(node) ? kEmulationFactor : 1);
}

bool Item::computes_doubles() const {
  return std::ranges::any_of(nodes,
                             [](const Value& node) { return schedule::computes_doubles(*node); });
}

bool Item::reads_windows() const {
  return std::ranges::any_of(nodes, [](const Value& node) {
    return node->op() == Op::Window && node->element_count() != node->input()->element_count();
  });
}

int Item::binding_count(const Target& target) const {
  int count =
      std::ranges::any_of(nodes, [](const Value& node) { return may_fault(*node); }) ? 1 : 0;
  if (kind == Kind::Rnn) ++count;
  for (const Value& operand : operands_of(*this)) count += segment_count(*operand, target);
  return count;
}

Schedule make_schedule(const ir::Graph& graph, const Target& target, bool fuse,
                       Precision precision) {
  const ir::Values order = with_whole_custom_calls(ir::topological_order(graph.outputs));
  RequiredStorage storage = find_required_storage(graph, order, target);
  Schedule schedule{.results = std::move(storage.results),
                    .layouts = {order, storage.holders},
                    .custom_inputs = std::move(storage.custom_inputs),
                    .gradual_underflow = find_gradual_underflow(order)};

  // A fragment shader cannot report an overflow, so its activations stay float32. Any other kernel
  // may need a binding for the fault word.
  const bool rounds = precision == Precision::F16 && target.has_compute;
  Target budget = target;
  if (rounds) --budget.max_storage_buffers;

  FusionLimits limits{.required = std::move(storage.holders)};
  if (!fuse) {
    for (const Value& node : order) limits.isolated.insert(node.get());
  }
  do {
    schedule.items = fuse_kernels(order, limits, budget);
  } while ((!kIsCoreModule && !target.has_compute &&
            seal_unwritable_groups(schedule.items, schedule.layouts, limits)) ||
           relieve_bindings(schedule.items, graph.sources, budget, limits.isolated) ||
           (target.has_compute && isolate_blocked_updates(schedule, graph, limits.isolated)));
  collect_sources(schedule.items, order, graph.sources);
  narrow_intermediates(schedule, rounds ? find_roundable(order) : ir::NodeSet{});

  if (kIsCoreModule || target.has_compute) {
    for (const Item& item : schedule.items) {
      if (item.kind != Kind::Update) continue;
      schedule.overwrites[item.anchors.front().get()] = item.anchors.front()->input();
    }
    order_for_donations(schedule, graph);
    if (fuse) overwrite_dead_intermediates(schedule);
  } else {
    pack_outputs(schedule, limits.required, target);
  }
  return schedule;
}

}  // namespace weft::schedule
