#include "compiler/schedule/order.h"

#include <algorithm>

namespace weft::schedule {
namespace {

/// For each item, those that must run before it.
using Predecessors = std::vector<std::vector<size_t>>;

/// The items that `roots` wait for and the roots themselves, each after its predecessors.
std::vector<size_t> closure(const Predecessors& predecessors, const std::vector<size_t>& roots) {
  std::vector<size_t> order;
  std::vector<bool> seen(predecessors.size());
  std::vector<std::pair<size_t, size_t>> stack;  // An item, and its next predecessor to visit.
  const auto visit = [&](size_t item) {
    if (!seen[item]) stack.emplace_back(item, 0);
    seen[item] = true;
  };
  for (const size_t root : roots) {
    visit(root);
    while (!stack.empty()) {
      const auto [item, next] = stack.back();
      ++stack.back().second;
      if (next < predecessors[item].size()) {
        visit(predecessors[item][next]);
      } else {
        order.push_back(item);
        stack.pop_back();
      }
    }
  }
  return order;
}

/// Whether each thread reads `donor` only at the element of `holder` that it writes.
bool reads_pointwise(const Item& item, const Value& donor, const Value& holder) {
  if (std::ranges::count(item.inputs, donor) == 0) return true;
  ir::NodeSet dependent{donor.get()};
  const auto depends = [&](const Value& node) { return dependent.contains(node.get()); };
  for (const Value& node : item.nodes) {
    if (std::ranges::none_of(node->inputs(), depends)) continue;
    if (!ir::is_elementwise(node->op())) return false;
    dependent.insert(node.get());
  }
  const Write& own = *std::ranges::find(item.outputs, holder, &Write::value);
  return std::ranges::all_of(item.outputs, [&](const Write& write) {
    return !depends(write.value) ||
           (write.value->shape() == holder->shape() && write.coordinates == own.coordinates &&
            write.per_row == own.per_row);
  });
}

/// Threads share the words of packed types, so those are never updated in place.
bool can_hold(const Value& donor, const Value& value, const Layouts& layouts) {
  const DType dtype = layouts.stored_type(*value);
  return layouts.stored_type(*donor) == dtype && size_of(dtype) >= 4 &&
         donor->element_count() == value->element_count();
}

}  // namespace

bool isolate_blocked_updates(const Schedule& schedule, const ir::Graph& graph,
                             ir::NodeSet& isolated) {
  ir::NodeSet after_reductions;
  for (const Item& item : schedule.items) {
    if (item.kind != Kind::Reduce) continue;
    for (const Write& write : item.outputs) after_reductions.insert(write.value.get());
  }
  std::optional<Schedule> trial;
  const size_t before = isolated.size();
  for (const ir::Donation& donation : graph.donations) {
    const Value& holder = schedule.results.at(donation.output).holder;
    if (!after_reductions.contains(holder.get()) || !ir::is_elementwise(holder->op()) ||
        !can_hold(holder, holder, schedule.layouts)) {
      continue;
    }
    if (!trial) order_for_donations(trial.emplace(schedule), graph);
    if (!trial->overwrites.contains(holder.get())) isolated.insert(holder.get());
  }
  return isolated.size() > before;
}

void order_for_donations(Schedule& schedule, const ir::Graph& graph) {
  if (graph.donations.empty()) return;
  std::vector<Item>& items = schedule.items;
  ir::NodeMap<size_t> writers;
  ir::NodeMap<std::vector<size_t>> readers;
  Predecessors predecessors(items.size());
  std::vector<size_t> all;
  for (size_t i = 0; i < items.size(); ++i) {
    for (const Value& input : items[i].inputs) {
      readers[input.get()].push_back(i);
      if (writers.contains(input.get())) predecessors[i].push_back(writers[input.get()]);
    }
    for (const Write& write : items[i].outputs) writers[write.value.get()] = i;
    all.push_back(i);
  }
  std::map<int64_t, Value> free_inputs;
  for (const Value& node : ir::topological_order(graph.outputs)) {
    if (node->op() == Op::Input) free_inputs[node->attributes().index] = node;
  }
  for (const Result& result : schedule.results) {
    if (result.holder->op() == Op::Input) free_inputs.erase(result.holder->attributes().index);
  }

  for (const ir::Donation& donation : graph.donations) {
    const Value& holder = schedule.results.at(donation.output).holder;
    const auto found = free_inputs.find(donation.input);
    if (found == free_inputs.end() || !writers.contains(holder.get()) ||
        schedule.overwrites.contains(holder.get())) {
      continue;
    }
    const Value donor = found->second;
    const size_t writer = writers[holder.get()];
    std::vector<size_t> others = readers[donor.get()];
    std::erase(others, writer);
    if (!can_hold(donor, holder, schedule.layouts) ||
        !reads_pointwise(items[writer], donor, holder) ||
        std::ranges::count(closure(predecessors, others), writer) > 0) {
      continue;
    }
    predecessors[writer].insert(predecessors[writer].end(), others.begin(), others.end());
    schedule.overwrites[holder.get()] = donor;
    free_inputs.erase(found);
  }

  std::vector<Item> ordered;
  for (const size_t i : closure(predecessors, all)) ordered.push_back(std::move(items[i]));
  items = std::move(ordered);
}

void overwrite_dead_intermediates(Schedule& schedule) {
  ir::NodeMap<const Item*> last_reader;
  for (const Item& item : schedule.items) {
    for (const Value& input : item.inputs) last_reader[input.get()] = &item;
  }
  ir::NodeSet kept;
  for (const Result& result : schedule.results) kept.insert(result.holder.get());

  const Layouts& layouts = schedule.layouts;
  for (const Item& item : schedule.items) {
    for (const Write& write : item.outputs) {
      const Value& value = write.value;
      if (kept.contains(value.get())) continue;
      const auto donor = std::ranges::find_if(item.inputs, [&](const Value& input) {
        return !ir::is_argument(input->op()) && !kept.contains(input.get()) &&
               last_reader[input.get()] == &item && can_hold(input, value, layouts) &&
               input->shape() == value->shape() &&
               layouts.axis_order(*input) == layouts.axis_order(*value) &&
               reads_pointwise(item, input, value);
      });
      if (donor == item.inputs.end()) continue;
      schedule.overwrites[value.get()] = *donor;
      kept.insert(donor->get());
    }
  }
}

}  // namespace weft::schedule
